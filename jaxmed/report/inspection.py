"""What ``jaxmed inspect`` prints."""

from collections.abc import Iterator, Mapping
from typing import Any

from rich.table import Table
from rich.text import Text

from jaxmed.errors import listing

MOST_NAMES = 5


def inspection_table(findings: Mapping[str, Any]) -> Table:
    """Lay out the result of ``jaxmed.inspect``, a topic to a row."""
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for topic, lines in _topics(findings):
        if lines:
            table.add_row(topic, Text("\n".join(lines)))
    return table


def _topics(found: Mapping[str, Any]) -> Iterator[tuple[str, list[str]]]:
    def counts(numbers: Mapping[str, int]) -> str:
        return ", ".join(f"{name.replace('_', ' ')}: {n}" for name, n in numbers.items() if n)

    classes, groups = found["classes"].items(), found["class_groups"]
    origin = f"split by {found['unit']}"
    origin += f", from {found['grouped_by']}" if found["grouped_by"] else ""
    sizes = found["sizes"].items()
    copies = [" = ".join(names[:MOST_NAMES]) for names in found["duplicate_sets"][:MOST_NAMES]]
    skipped = found["skipped"].items()
    yield "Images", [str(found["images"])]
    yield "Read as", found["readings"]
    rows = found["rows"]
    yield "Rows", ["{read} read: {used} used, {skipped} skipped".format(**rows)] if rows else []
    yield "Classes", [f"{name}: {n} images in {groups[name]} groups" for name, n in classes]
    yield "Groups", [f"{found['groups']}, {origin}; most images in one: {found['largest_group']}"]
    yield "Split", [counts(found["split"])] if found["split"] else []
    yield "Sizes", [f"{side}: {low} to {high} px, median {mid}" for side, (low, mid, high) in sizes]
    yield "Formats", [counts(found["formats"])]
    yield "Duplicates", [str(found["duplicates"]), *copies]
    yield "Shortcuts", [_shortcut(fact, **score) for fact, score in found["shortcuts"].items()]
    yield "Skipped", [f"{len(n)}, {why}: {listing(n, MOST_NAMES)}" for why, n in skipped]
    yield "Warnings", found["warnings"]
    yield "Stops fit", found["faults"]


def _shortcut(fact: str, accuracy: float, chance: float, predicts: bool) -> str:
    verdict = "predicts" if predicts else "does not predict"
    return f"{fact} {verdict} the class: {accuracy:.0%} balanced accuracy, chance {chance:.0%}"
