"""Whether a file is an earlier output of ``predict`` that nobody has edited.

The file stands alone, with no checksum beside it, so it is checked against itself: it must have the
columns and the exact form that ``predict`` writes, and answers that follow from its probabilities.
"""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from jaxmed.report import as_cell, read_csv, write_csv
from jaxmed.storage.folders import begins_with

STARTS = ("path,predicted,", "patient,images,first_path,predicted,")
ENDINGS = ((), ("positive",), ("positive", "threshold"))  # Version 0.2 wrote no threshold.
ROUNDING = 1e-5

Cells = Mapping[str, str]


def is_untouched(file: Path) -> bool:
    """Say whether a file holds predictions, with no column, note or correction added."""
    if not any(begins_with(start, file) for start in STARTS):
        return False
    try:
        rows = read_csv(file)
        write_csv(again := io.StringIO(), rows)
        return again.getvalue().encode() == file.read_bytes() and _agree(rows)
    except (csv.Error, LookupError, TypeError, ValueError):  # No rows, or a cell is out of place.
        return False


def _agree(rows: Sequence[Cells]) -> bool:
    headings = [*rows[0]]
    answer = headings[headings.index("predicted") :]
    columns = [name for name in answer if name.startswith("p_")]
    if answer not in (["predicted", *columns, *ending] for ending in ENDINGS):
        return False
    rows = [row for row in rows if any(row[name] for name in answer)]  # Some files hold no image.
    classes = {as_cell(name.removeprefix("p_")): name for name in columns}
    calls = [{"True": True, "False": False}[row.get("positive", "False")] for row in rows]

    # The file does not name the positive classes, but each call shows the side of one class.
    sides: dict[bool, set[str]] = {True: set(), False: set()}
    for row, call in zip(rows, calls, strict=True):
        sides[call].add(row["predicted"])

    def follows(row: Cells, call: bool) -> bool:
        shares = {name: float(row[column]) for name, column in classes.items()}
        if "threshold" not in row:
            return shares[row["predicted"]] == max(shares.values())
        threshold, other_side = float(row["threshold"]), sum(shares[c] for c in sides[not call])
        return (
            row["predicted"] not in sides[not call]
            and shares[row["predicted"]] == max(shares[name] for name in sides[call])
            and other_side <= (1 - threshold if call else threshold) + ROUNDING
        )

    return all(map(follows, rows, calls))
