"""The commands. Each imports JAX only when it runs, which keeps ``--help`` quick."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import jaxmed
from jaxmed.cli.flags import OPTIONS, READING, flags
from jaxmed.cli.startup import begin, default_folder

if TYPE_CHECKING:
    from rich.console import RenderableType


app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

DATA = "Class folders, a CSV or Excel manifest, an .npz file or tfds:NAME."

Imports = Annotated[
    list[Path] | None,
    Option("--import", metavar="FILE.py", help="Run a file that adds a target, input or learner."),
]


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"jaxmed {jaxmed.__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Tuned ensemble classifiers for medical images. Research software, not a medical device."""


@app.command()
@flags("out", "overwrite", "weights")
def demo(out: Path | None = None, overwrite: bool = False, weights: Path | None = None) -> None:
    """Run the whole job on synthetic images."""
    from jaxmed.pipeline.demo import run_demo
    from jaxmed.report import summary

    out = out or default_folder("demo")
    classifier = run_demo(out, overwrite=overwrite, weights=weights, progress=begin())
    _close(summary(classifier.metrics), out)
    typer.echo(f"These images are synthetic. Next, try: jaxmed predict {out} {out / 'phantoms'}")


@app.command()
@flags(*OPTIONS)
def fit(
    data: Annotated[Path, Argument(help=DATA)],
    out: Path | None = None,
    distributed: Annotated[
        bool, Option("--distributed", help="Share the search among a launcher's processes.")
    ] = False,
    imports: Imports = None,
    **options: Any,
) -> None:
    """Tune, train and test an ensemble on labelled images."""
    progress = begin(imports, distributed)
    from jaxmed import hosts
    from jaxmed.report import summary

    out = out or default_folder(data.resolve().stem.replace(":", "-"))
    classifier = jaxmed.fit(data, out=out, progress=progress, **options)
    if hosts.is_lead():
        _close(summary(classifier.metrics), out)


@app.command()
@flags("out", "overwrite", *READING, "by")
def evaluate(
    run: Annotated[Path, Argument(help="A run folder.")],
    data: Annotated[Path, Argument(help=DATA)],
    same_patients: Annotated[
        bool | None,
        Option(
            "--same-patients/--other-patients",
            help="Whether patients whose names the run has too are the same people.",
        ),
    ] = None,
    out: Path | None = None,
    imports: Imports = None,
    **options: Any,
) -> None:
    """Test a saved run on labelled images from elsewhere."""
    from jaxmed.report import summary

    out = out or default_folder("evaluation")
    metrics = jaxmed.evaluate(
        run, data, same_patients=same_patients, out=out, progress=begin(imports), **options
    )
    _close(summary(metrics), out)


@app.command()
def report(
    runs: Annotated[list[Path], Argument(help="Folders that fit or evaluate wrote.")],
    out: Annotated[Path, Option(metavar="FILE.html", help="The page.")] = Path("report.html"),
) -> None:
    """Set several runs side by side on one page."""
    from jaxmed.pipeline.reporting import write_report

    write_report(runs, out)
    typer.echo(f"Saved {out}")


@app.command()
@flags(*READING)
def inspect(
    data: Annotated[Path, Argument(help=DATA)],
    as_json: Annotated[bool, Option("--json", help="Print everything, as JSON.")] = False,
    seed: Annotated[int, Option(metavar="N", help="Fixes the split.")] = 0,
    **options: Any,
) -> None:
    """Show what fit would read, and what is wrong with it."""
    import json

    from rich.console import Console

    from jaxmed.report import inspection_table

    findings = jaxmed.inspect(data, seed=seed, progress=True, **options)
    if as_json:
        typer.echo(json.dumps(findings, indent=2))
    else:
        Console().print(inspection_table(findings))


@app.command()
@flags("path_column", "group_column", "group_pattern")
def predict(
    run: Annotated[Path, Argument(help="A run folder.")],
    inputs: Annotated[list[Path], Argument(help="Images, or anything that fit reads.")],
    out: Annotated[
        Path | None, Option(metavar="FILE.csv", help="By default, standard output.")
    ] = None,
    by_patient: Annotated[
        bool, Option("--by-patient", help="Pool each patient's images into one row.")
    ] = False,
    explain: Annotated[
        bool, Option("--explain", help="Also write a page of Grad-CAM, beside the CSV file.")
    ] = False,
    imports: Imports = None,
    **options: Any,
) -> None:
    """Classify images with a saved run."""
    from jaxmed.pipeline.predicting import write_predictions

    write_predictions(
        run, inputs, out, by_patient=by_patient, explain=explain, progress=begin(imports), **options
    )


@app.command()
@flags("out", "overwrite", "weights", *READING)
def compare(
    data: Annotated[Path | None, Argument(help="Labelled images, for the tuning suite.")] = None,
    optimizers: Annotated[
        str | None,
        Option(
            metavar="A,B", help="Names or file.py:Class. By default, all. Random is always run."
        ),
    ] = None,
    suite: Annotated[
        str, Option(metavar="NAME", help="classic, bbob, tuning or file.py:name.")
    ] = "classic",
    problems: Annotated[
        str | None, Option(metavar="A,B", help="Only these, such as F1,F9.")
    ] = None,
    runs: Annotated[int | None, Option(metavar="N", help="Seeds: 30, or 10 for tuning.")] = None,
    evaluations: Annotated[int | None, Option(metavar="N", help="A run: 15000, or 60.")] = None,
    population: Annotated[int | None, Option(metavar="N", help="30, or 6 for tuning.")] = None,
    dimensions: Annotated[int | None, Option(metavar="N", help="30, or 10 for bbob.")] = None,
    seed: Annotated[int, Option(metavar="N", help="The first seed.")] = 0,
    out: Path | None = None,
    overwrite: bool = False,
    recipe: Annotated[str, Option(metavar="NAME", help="For tuning.")] = "woaenet",
    member: Annotated[str | None, Option(metavar="NAME", help="For tuning: which one.")] = None,
    budget: Annotated[str, Option(metavar="NAME", help="For tuning.")] = "standard",
    **options: Any,
) -> None:
    """Compare optimizers over problems and seeds, at equal numbers of evaluations."""
    from jaxmed.experiments.standings import standings_table

    out = out or default_folder("compare")
    comparison = jaxmed.compare(
        optimizers,
        suite,
        problems=problems,
        runs=runs,
        evaluations=evaluations,
        population=population,
        dimensions=dimensions,
        seed=seed,
        out=out,
        overwrite=overwrite,
        data=data,
        recipe=recipe,
        member=member,
        budget=budget,
        progress=begin(),
        **options,
    )
    _close(standings_table(comparison.views), out)


def _close(table: "RenderableType", out: Path) -> None:
    from rich.console import Console

    Console().print("", table)
    typer.echo(f"\nSaved in {out}")
