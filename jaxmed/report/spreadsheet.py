"""CSV files that are safe to open in a spreadsheet."""

import csv
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

FORMULA = re.compile(r"(?![+-][\d.]*\Z)[=+\-@\t\r]")  # Labels such as -1 and + are not.


def write_csv(file: TextIO, rows: Sequence[Mapping[str, Any]]) -> None:
    """Write ``rows``, under the keys of the first."""
    writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
    writer.writerow({name: as_cell(name) for name in rows[0]})
    writer.writerows({name: as_cell(value) for name, value in row.items()} for row in rows)


def save_csv(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        write_csv(file, rows)


def read_csv(path: Path) -> list[dict[str, str]]:
    """Return the cells that ``save_csv`` wrote, with any apostrophe that it put in front."""
    with path.open(encoding="utf-8", newline="") as file:
        return [*csv.DictReader(file, restval="")]


def as_cell(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if not isinstance(value, str):
        return value
    text = value.encode(errors="backslashreplace").decode()  # A file's name need not be UTF-8.
    return f"'{text}" if FORMULA.match(text) else text
