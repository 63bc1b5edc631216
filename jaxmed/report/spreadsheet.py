"""CSV files that are safe to open in a spreadsheet."""

import csv
from collections.abc import Mapping, Sequence
from typing import Any, TextIO

Rows = Sequence[Mapping[str, Any]]


def write_csv(file: TextIO, rows: Rows, columns: Sequence[str] | None = None) -> None:
    """Write ``rows``, leaving a cell blank where a row lacks the column.

    Text that a spreadsheet would run as a formula gets an apostrophe in front.
    """
    writer = csv.DictWriter(file, columns or list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: _inert(value) for name, value in row.items()} for row in rows)


def _inert(value: Any) -> Any:
    is_formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if is_formula else value
