"""What closes a run in the terminal."""

from collections.abc import Iterator

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from jaxmed.errors import listing
from jaxmed.report.numbers import HEADINGS, p_value, percent, span, with_span
from jaxmed.report.run import Scores, model_rows

COLUMNS = {"accuracy": "accuracy", "balanced_accuracy": "balanced", "f1": "F1", "auc": "AUC"}
CLASS_COLUMNS = ("sensitivity", "specificity", "precision")


def summary(metrics: Scores) -> Group:
    """Lay out ``metrics.json``: the models, the classes, and what a reader must know."""
    return Group(_models(metrics), _classes(metrics), Text("\n".join(_remarks(metrics))))


def _models(metrics: Scores) -> Table:
    test = f"Pooled over {len(metrics['folds'])} folds" if metrics["folds"] else "Test set"
    table = _table("model", *COLUMNS.values(), "gap", "p")
    table.title = f"{test}: {metrics['images']} images, split by {metrics['split_by']}"
    for name, role, scores, comparison in model_rows(metrics):
        label = Text.assemble(name, ("\nbaseline" if role == "baseline" else "", "dim"))
        gap = comparison and (f"{100 * comparison['difference']:+.1f}", p_value(comparison["p"]))
        cells = (_cell(scores, column) for column in COLUMNS)
        table.add_row(label, *cells, *gap or (), style="bold" if role == "ensemble" else None)
    for name in metrics.get("skipped_baselines", ()):
        table.add_row(Text.assemble(name, ("\nskipped", "dim")))
    return table


def _classes(metrics: Scores) -> Table:
    table = _table("class", *map(HEADINGS.__getitem__, CLASS_COLUMNS))
    for name, scores in metrics["classes"].items():
        table.add_row(Text(name), *(_cell(scores, column, " ") for column in CLASS_COLUMNS))
    return table


def _remarks(metrics: Scores) -> Iterator[str]:
    yield "Percent, with 95% intervals. Gap and p compare accuracy with the bold row's."
    if "accuracy" in (patients := metrics.get("by_patient", {})):
        mixed = f", without {patients['mixed']} whose labels differ" if patients["mixed"] else ""
        accuracy = with_span(patients, "accuracy")
        yield f"By patient: accuracy {accuracy} of {patients['images']}{mixed}."
    if point := metrics.get("operating_point"):
        yield (
            f"Positive ({listing(point['positive'])}), at the operating point: sensitivity"
            f" {with_span(point, 'sensitivity')}, specificity {with_span(point, 'specificity')}."
        )
    for column, strata in metrics["by"].items():
        each = (f"{value} {with_span(scores, 'accuracy')}" for value, scores in strata.items())
        yield f"Accuracy by {column}: {listing(each)}."
    yield from metrics["warnings"]


def _table(first: str, *headings: str) -> Table:
    table = Table(title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    table.add_column(first, overflow="fold")
    for heading in headings:
        table.add_column(heading, justify="right", no_wrap=True)
    return table


def _cell(scores: Scores, name: str, between: str = "\n") -> Text:
    return Text.assemble(percent(scores[name]), between, (span(scores, name), "dim"))
