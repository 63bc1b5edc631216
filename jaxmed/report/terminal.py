"""The tables that a summary in the terminal is made of."""

from collections.abc import Callable, Iterable, Sequence

from rich import box
from rich.table import Table
from rich.text import Text

from jaxmed.report.results import Metrics, ModelRow, model_rows, unit_of


def new_table(first: str, *headings: str) -> Table:
    """Start a table with a column of names, and then columns of numbers."""
    table = Table(title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column(Text(first), overflow="fold")
    for heading in headings:
        table.add_column(Text(heading), justify="right", no_wrap=True)
    return table


def model_table(
    metrics: Metrics, headings: Sequence[str], cells: Callable[[ModelRow], Iterable[Text | str]]
) -> Table:
    """Give each member, the ensemble and each baseline a row of ``cells``."""
    table = new_table("model", *headings)
    test = f"Pooled over {len(metrics['folds'])} folds" if metrics["folds"] else "Test set"
    table.title = f"{test}: {metrics['images']} images, split by {unit_of(metrics)}"
    for row in model_rows(metrics):
        label = Text.assemble(row.name, ("\nbaseline" if row.role == "baseline" else "", "dim"))
        table.add_row(label, *cells(row), style="bold" if row.role == "ensemble" else None)
    for name in metrics.get("skipped_baselines", ()):
        table.add_row(Text.assemble(name, ("\nskipped", "dim")))
    return table
