"""The commands. Each imports JAX only when it runs, which keeps ``--help`` quick."""

import os
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import jaxmed

if TYPE_CHECKING:
    from jaxmed.progress import Progress

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

Out = Annotated[
    Path | None, Option(metavar="RUN", help="The run folder. By default, a new one in runs/.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace a run that is already there.")]
Weights = Annotated[
    Path | None,
    Option(metavar="FOLDER", help="Read FOLDER/<trunk>/model.safetensors, not Hugging Face."),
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
def demo(out: Out = None, overwrite: Overwrite = False, weights: Weights = None) -> None:
    """Run the whole job on synthetic images."""
    from jaxmed.pipeline import run_demo

    out = out or _new_run("demo")
    _close(run_demo(out, overwrite=overwrite, weights=weights, progress=_begin()), out)
    typer.echo(f"These images are synthetic. Next, try: jaxmed predict {out} {out / 'phantoms'}")


@app.command()
def fit(
    data: Annotated[Path, Argument(help="A folder of class folders, or a CSV manifest.")],
    recipe: Annotated[str, Option(metavar="NAME", help="The system to train.")] = "woaenet",
    budget: Annotated[str, Option(metavar="NAME", help="quick, standard or paper.")] = "standard",
    out: Out = None,
    overwrite: Overwrite = False,
    seed: Annotated[int, Option(metavar="N", help="Fixes the split, search and training.")] = 0,
    optimizer: Annotated[str | None, Option(metavar="NAME", help="What searches.")] = None,
    population: Annotated[int | None, Option(metavar="N", help="Candidates a generation.")] = None,
    generations: Annotated[int | None, Option(metavar="N", help="The most generations.")] = None,
    image_size: Annotated[
        int | None, Option(metavar="N", help="Pixels a side, for all members.")
    ] = None,
    schedule: Annotated[
        str | None, Option(metavar="NAME", help="threaded (a CPU's default) or vmapped.")
    ] = None,
    weights: Weights = None,
) -> None:
    """Tune, train and test an ensemble on labelled images."""
    out = out or _new_run(data.resolve().stem)
    classifier = jaxmed.fit(
        data,
        recipe,
        budget=budget,
        out=out,
        overwrite=overwrite,
        seed=seed,
        optimizer=optimizer,
        population=population,
        generations=generations,
        image_size=image_size,
        schedule=schedule,
        weights=weights,
        progress=_begin(),
    )
    _close(classifier, out)


@app.command()
def predict(
    run: Annotated[Path, Argument(help="A run folder.")],
    inputs: Annotated[list[Path], Argument(help="Images, folders or manifests.")],
    out: Annotated[
        Path | None, Option(metavar="FILE.csv", help="By default, standard output.")
    ] = None,
) -> None:
    """Classify images with a saved run."""
    from jaxmed.pipeline import write_predictions

    write_predictions(run, inputs, out, _begin())


def _begin() -> "Progress":
    """Keep compiled programs between commands, and return the display."""
    import jax

    from jaxmed.cli.display import Display
    from jaxmed.training import cache_folder

    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder() / "programs"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
    return Display()


def _new_run(name: str) -> Path:
    return Path("runs", f"{name}-{time.strftime('%Y%m%d-%H%M%S')}")


def _close(classifier: "jaxmed.Classifier", out: Path) -> None:
    from rich.console import Console

    from jaxmed.report import summary_table

    Console().print("", summary_table(classifier.metrics))
    typer.echo(f"\nSaved the run in {out}")
