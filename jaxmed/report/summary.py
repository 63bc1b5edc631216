"""What closes a run in the terminal."""

from rich.console import Group
from rich.text import Text

from jaxmed.report.classes.summary import class_summary
from jaxmed.report.numbers import rounded
from jaxmed.report.results import Metrics, has_classes, metric_names
from jaxmed.report.terminal import model_table, new_table


def summary(metrics: Metrics) -> Group:
    """Lay out ``metrics.json`` for Rich to print: tables of the results, and the warnings."""
    if has_classes(metrics):
        return class_summary(metrics)
    names = metric_names(metrics)

    def cells(scores: Metrics) -> list[str]:
        return [rounded(scores.get(name)) for name in names]

    tables = [model_table(metrics, names, lambda row: cells(row.scores))]
    for column, by_value in [("fold", metrics["folds"]), *metrics["by"].items()]:
        if by_value:
            tables.append(table := new_table(column, "images", *names))
            for value, scores in by_value.items():
                table.add_row(Text(value), str(scores["images"]), *cells(scores))
    return Group(*tables, Text("\n".join(metrics["warnings"])))
