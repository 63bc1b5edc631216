"""CSV files that are safe to open in a spreadsheet, and to save from one."""

import codecs
import csv
import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

FORMULA = re.compile(r"(?![+-][\d.]*\Z)[=+\-@\t\r]")  # Labels such as -1 and + are not.

Rows = Sequence[Mapping[str, Any]]


def write_csv(file: TextIO, rows: Rows) -> None:
    """Write ``rows``, under the keys of the first.

    Text that a spreadsheet would run as a formula gets an apostrophe in front.
    """
    writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: _inert(value) for name, value in row.items()} for row in rows)


def save_csv(path: Path, rows: Rows) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        write_csv(file, rows)


def read_csv(path: Path) -> list[dict[str, str]]:
    """Read back what ``save_csv`` wrote, in whatever encoding and separator it was saved again.

    A file that is not there, or is no longer CSV, has no rows.
    """
    content = path.read_bytes() if path.is_file() else b""
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if is_wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = content.decode("cp1252", "replace")
    text = re.sub(r"\Asep=.\s+", "", text)
    separator = max(",;\t", key=text.partition("\n")[0].count)
    try:
        rows = [*filter(any, csv.reader(io.StringIO(text, newline=""), delimiter=separator))]
    except csv.Error:
        return []
    return [dict(zip(rows[0], map(_restored, row), strict=False)) for row in rows[1:]]


def _restored(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell[1:]) else cell


def _inert(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = value.encode(errors="backslashreplace").decode()  # A file's name need not be UTF-8.
    return f"'{text}" if FORMULA.match(text) else text
