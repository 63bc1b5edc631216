"""What closes a run in the terminal."""

from collections.abc import Iterator, Mapping

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from jaxmed.errors import listing
from jaxmed.report.numbers import HEADINGS, headline, means, p_value, percent, span, with_span
from jaxmed.report.results import Scores, has_threshold, model_rows, unit_of
from jaxmed.report.sentences import call_counts, patient_sentence, rule_sentence

SHORT_HEADINGS = HEADINGS | {"balanced_accuracy": "balanced", "auc": "AUC"}
CLASS_COLUMNS = ("sensitivity", "specificity", "precision")


def summary(metrics: Scores) -> Group:
    """Lay out ``metrics.json``: the models, classes and subgroups, and what a reader must know."""
    tables = [_models(metrics)]
    if not (has_threshold(metrics) and len(metrics["classes"]) == 2):  # The call says it all.
        tables.append(_classes(metrics))
    tables += [_subgroups(column, own, metrics) for column, own in metrics["by"].items()]
    return Group(*tables, Text("\n".join(_remarks(metrics))))


def _models(metrics: Scores) -> Table:
    test = f"Pooled over {len(metrics['folds'])} folds" if metrics["folds"] else "Test set"
    columns = headline(metrics) if has_threshold(metrics) else (*headline(metrics), "f1")
    table = _table("model", *(_heading(metrics, name) for name in columns), "gap", "p")
    table.title = f"{test}: {metrics['images']} images, split by {unit_of(metrics)}"
    for name, role, scores, comparison in model_rows(metrics):
        label = Text.assemble(name, ("\nbaseline" if role == "baseline" else "", "dim"))
        gap = comparison and (f"{100 * comparison['difference']:+.1f}", p_value(comparison["p"]))
        cells = (_cell(scores, column) for column in columns)
        table.add_row(label, *cells, *gap or (), style="bold" if role == "ensemble" else None)
    for name in metrics.get("skipped_baselines", ()):
        table.add_row(Text.assemble(name, ("\nskipped", "dim")))
    return table


def _classes(metrics: Scores) -> Table:
    table = _table("class", *map(HEADINGS.__getitem__, CLASS_COLUMNS))
    for name, scores in metrics["classes"].items():
        table.add_row(Text(name), *(_cell(scores, column, " ") for column in CLASS_COLUMNS))
    return table


def _subgroups(column: str, subgroups: Mapping[str, Scores], metrics: Scores) -> Table:
    columns, counts = headline(metrics)[:3], ["images", *["positive"] * has_threshold(metrics)]
    table = _table(column, *counts, *(_heading(metrics, name) for name in columns))
    for name, scores in subgroups.items():
        sizes = [scores["images"]]
        if has_threshold(metrics):
            sizes.append(sum(scores["operating_point"]["confusion"][1]))
        table.add_row(Text(name), *map(str, sizes), *(_cell(scores, c, " ") for c in columns))
    return table


def _remarks(metrics: Scores) -> Iterator[str]:
    yield "Percent, with 95% intervals. Gap and p compare accuracy with the bold row's."
    if means(metrics):
        yield "A mean is over the classes, each against the rest, and so is balanced accuracy."
    yield rule_sentence(metrics)
    if point := metrics.get("operating_point"):
        yield f"{call_counts(point, 'images')} Precision was {with_span(point, 'precision')}."
    if patients := metrics.get("by_patient"):
        if "accuracy" in patients:
            names = headline(patients)[: 2 if has_threshold(patients) else 1]
            figures = listing(f"{HEADINGS[name]} {with_span(patients, name)}" for name in names)
            yield f"By {unit_of(metrics)}, of {patients['images']}: {figures}."
        yield patient_sentence(metrics)
    yield from metrics["warnings"]


def _heading(metrics: Scores, name: str) -> str:
    return f"mean\n{SHORT_HEADINGS[name]}" if name in means(metrics) else SHORT_HEADINGS[name]


def _table(first: str, *headings: str) -> Table:
    table = Table(title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column(Text(first), overflow="fold")
    for heading in headings:
        table.add_column(heading, justify="right", no_wrap=True)
    return table


def _cell(scores: Scores, name: str, between: str = "\n") -> Text:
    return Text.assemble(percent(scores[name]), between, (span(scores, name), "dim"))
