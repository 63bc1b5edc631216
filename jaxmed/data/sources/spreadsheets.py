"""CSV, TSV and Excel files as spreadsheets save them, read into rows of text."""

import csv
import io
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from jaxmed.data.record import cause
from jaxmed.errors import JaxmedError

SUFFIXES = frozenset({".csv", ".tsv", ".txt", ".xls", ".xlsm", ".xlsx"})
DELIMITERS = ",;\t|"
WHOLE_NUMBER = re.compile(r"([-+]?\d+)[.,](?!000$)0+")  # But 1,000 may be a thousand.


class Row(NamedTuple):
    line: int
    cells: list[str]


class Worksheet(NamedTuple):
    """The rows that are not blank. A text file has one worksheet, which has no name."""

    name: str
    rows: list[Row]
    is_hidden: bool = False


def read_workbook(file: Path) -> list[Worksheet]:
    """Return each worksheet, with the value of a merged cell in every row that it spans."""
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):  # They are about styles.
            book = openpyxl.load_workbook(file, data_only=True)
    except Exception as error:  # A damaged workbook fails in the zip, the XML or the reader.
        raise JaxmedError(
            f"cannot read {file}: save it as .xlsx or CSV ({cause(error)})"
        ) from error
    return [
        Worksheet(sheet.title, _shown_rows(sheet), sheet.sheet_state != "visible")
        for sheet in book.worksheets
    ]


def read_text(file: Path) -> str:
    try:
        return file.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise JaxmedError(f"{file} is not UTF-8 text: save it as CSV UTF-8") from error


def parse_rows(file: Path, text: str, delimiter: str, width: int = 0) -> Iterator[Row]:
    """Yield the rows that are not blank, each with the line that it starts on.

    Args:
        width: The number of columns, once it is known. With it, a stray quotation mark is refused.
    """
    lines = io.StringIO(text).readlines()
    reader, start = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 0

    def stray_quote() -> JaxmedError:
        return JaxmedError(
            f"{file} has a quotation mark on line {start + 1} that takes in the cells after it:"
            " remove it, or close it"
        )

    try:
        for cells in reader:
            if width and _takes_in_too_much(
                lines[start : reader.line_num], cells, delimiter, width
            ):
                raise stray_quote()
            if any(tidy := [_tidy(cell) for cell in cells]):
                yield Row(start + 1, tidy)
            start = reader.line_num
    except csv.Error as error:  # A cell has passed the limit of 128 KiB.
        if width:
            raise stray_quote() from error


def _takes_in_too_much(lines: list[str], cells: list[str], delimiter: str, width: int) -> bool:
    """Tell a stray quotation mark from a cell of several lines: it stays open, or spans rows."""
    if len(lines) == 1:
        return 0 < len(cells) < width and delimiter in cells[-1] and lines[0].count('"') % 2 == 1
    filled = [*filter(str.strip, lines)]
    are_rows = all(line.count(delimiter) >= width - 1 for line in filled)
    return len(filled) > 1 and (are_rows or "".join(filled).count('"') % 2 == 1)


def _shown_rows(sheet: Any) -> list[Row]:
    rows = [[*map(_shown, row)] for row in sheet.iter_rows()]
    for merged in sheet.merged_cells.ranges:
        column = merged.min_col - 1
        for row in rows[merged.min_row : merged.max_row]:
            row[column] = rows[merged.min_row - 1][column]
    return [Row(line, cells) for line, cells in enumerate(rows, 1) if any(cells)]


def _shown(cell: Any) -> str:
    """Return a cell as Excel shows it: 7 in the format 000 is 007."""
    if isinstance(cell.value, int) and re.fullmatch("0+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    return "" if cell.value is None else _tidy(str(cell.value))


def _tidy(cell: str) -> str:
    """A failed look-up leaves #N/A, and a column with gaps is often exported with 7 as 7.0."""
    text = cell.replace("\0", "").strip()
    whole = text.endswith("0") and WHOLE_NUMBER.fullmatch(text)
    return "" if text == "#N/A" else whole[1] if whole else text
