"""What closes a classification in the terminal."""

from collections.abc import Iterator, Mapping

from rich.console import Group
from rich.table import Table
from rich.text import Text

from jaxmed.errors import listing
from jaxmed.report.classes.headings import HEADINGS, has_threshold, headline, means
from jaxmed.report.classes.sentences import call_counts, patient_sentence, rule_sentence
from jaxmed.report.numbers import p_value, percent, span, with_span
from jaxmed.report.results import Metrics, ModelRow, unit_of
from jaxmed.report.terminal import model_table, new_table

SHORT_HEADINGS = HEADINGS | {"balanced_accuracy": "balanced", "auc": "AUC"}
CLASS_COLUMNS = ("sensitivity", "specificity", "precision")


def class_summary(metrics: Metrics) -> Group:
    """Lay out ``metrics.json``: the models, classes and subgroups, and what a reader must know."""
    tables = [_models(metrics)]
    if not (has_threshold(metrics) and len(metrics["classes"]) == 2):  # The call says it all.
        tables.append(_classes(metrics))
    tables += [_subgroups(column, own, metrics) for column, own in metrics["by"].items()]
    return Group(*tables, Text("\n".join(_remarks(metrics))))


def _models(metrics: Metrics) -> Table:
    columns = headline(metrics) if has_threshold(metrics) else (*headline(metrics), "f1")

    def cells(row: ModelRow) -> Iterator[Text | str]:
        yield from (_cell(row.scores, column) for column in columns)
        if row.comparison:
            yield f"{100 * row.comparison['difference']:+.1f}"
            yield p_value(row.comparison["p"])

    return model_table(metrics, [*(_heading(metrics, c) for c in columns), "gap", "p"], cells)


def _classes(metrics: Metrics) -> Table:
    table = new_table("class", *map(HEADINGS.__getitem__, CLASS_COLUMNS))
    for name, scores in metrics["classes"].items():
        table.add_row(Text(name), *(_cell(scores, column, " ") for column in CLASS_COLUMNS))
    return table


def _subgroups(column: str, subgroups: Mapping[str, Metrics], metrics: Metrics) -> Table:
    columns, counts = headline(metrics)[:3], ["images", *["positive"] * has_threshold(metrics)]
    table = new_table(column, *counts, *(_heading(metrics, name) for name in columns))
    for name, scores in subgroups.items():
        sizes = [scores["images"]]
        if has_threshold(metrics):
            sizes.append(sum(scores["operating_point"]["confusion"][1]))
        table.add_row(Text(name), *map(str, sizes), *(_cell(scores, c, " ") for c in columns))
    return table


def _remarks(metrics: Metrics) -> Iterator[str]:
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


def _heading(metrics: Metrics, name: str) -> str:
    return f"mean\n{SHORT_HEADINGS[name]}" if name in means(metrics) else SHORT_HEADINGS[name]


def _cell(scores: Metrics, name: str, between: str = "\n") -> Text:
    return Text.assemble(percent(scores[name]), between, (span(scores, name), "dim"))
