"""The table that closes a run."""

import math
from collections.abc import Mapping
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

HEADINGS = {
    "accuracy": "accuracy",
    "precision": "precision",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "f1": "F1",
}


def summary_table(metrics: Mapping[str, Any]) -> Table:
    """Lay out ``metrics.json``: members, ensemble and baselines, with 95% intervals below."""
    table = Table(
        title=f"Test set: {metrics['images']} images, split by {metrics['split_by']}",
        caption="Percent, with 95% intervals. All but accuracy are means over the classes."
        " Gap: accuracy less the bold row's.",
        title_justify="left",
        caption_justify="left",
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        collapse_padding=True,
    )
    table.add_column("model", no_wrap=True)
    for heading in (*HEADINGS.values(), "gap"):
        table.add_column(heading, justify="right", overflow="fold")

    def add(name: Text, scores: Mapping[str, Any]) -> None:
        gap = 100 * (scores["accuracy"] - metrics["accuracy"])
        table.add_row(name, *_cells(scores), f"{gap:+.1f}")

    first, *others = members = metrics["members"]
    for name in members if others else []:
        add(Text(name), members[name])
    table.add_row(Text("ensemble" if others else first), *_cells(metrics), style="bold")
    for name, scores in metrics["baselines"].items():
        add(Text.assemble(name, "\n", ("baseline", "dim")), scores)
    for name in metrics["skipped_baselines"]:
        table.add_row(Text.assemble(name, "\n", ("skipped", "dim")))
    return table


def _cells(scores: Mapping[str, Any]) -> list[Text]:
    cells = []
    for name in HEADINGS:
        low, high = scores["intervals"][name]
        value = "undefined" if scores[name] is None else f"{100 * scores[name]:.1f}"
        interval = (
            "undefined" if low is None else f"{math.floor(100 * low)}–{math.ceil(100 * high)}"
        )
        cells.append(Text.assemble(value, "\n", (interval, "dim")))
    return cells
