"""CSV, TSV and Excel files as spreadsheets save them, read into columns of text."""

import csv
import io
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxmed.data.classes import MISSING, fold_text
from jaxmed.data.record import cause
from jaxmed.data.sources.headings import HEADINGS, find_columns, plain, split_named
from jaxmed.errors import JaxmedError, listing

SUFFIXES = frozenset({".csv", ".tsv", ".txt", ".xls", ".xlsm", ".xlsx"})
MOST_TITLE_ROWS, MOST_STRATA = 20, 30
MEANINGS = {"path": "paths", "label": "labels", "group": "patients"}

Rows = list[tuple[int, list[str]]]


@dataclass(frozen=True)
class Table:
    """The cells and the heading of each field that has a column, and the line of each row.

    ``columns`` holds every column's cells, by its heading.
    """

    file: Path
    lines: list[int]
    cells: dict[str, list[str]]
    headings: dict[str, str]
    columns: dict[str, list[str]]

    def rows(self, *fields: str) -> list[dict[str, Any]]:
        """Return those of the fields that it has. Only a label may be blank."""
        columns = {field: self.cells[field] for field in fields if field in self.cells}
        labels = self.cells.get("label") if "label" in fields else None
        needed = [*map(bool, labels or self.lines)]  # A row with no label is skipped anyway.
        for field, cells in columns.items():
            if field in ("group", "fold"):
                cells = ["" if cell.casefold() in MISSING else cell for cell in cells]
            if field == "fold" and "split" in columns:  # Held-out rows need none.
                cells = [
                    c or split_named(s).replace("train", "")
                    for c, s in zip(cells, columns["split"], strict=True)
                ]
            rows = zip(self.lines, cells, needed, strict=True)
            if blank := [line for line, cell, is_needed in rows if is_needed and not cell]:
                heading = self.headings[field]
                raise JaxmedError(f"{self.file} has no {heading} on line {listing(blank)}")
        if "split" in columns:
            for line, cell in zip(self.lines, columns["split"], strict=True):
                if cell and not split_named(cell):
                    raise JaxmedError(
                        f"{self.file} has {cell!r} on line {line}, not train, validation or test"
                    )
            columns["split"] = [*map(split_named, columns["split"])]
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def strata(self, headings: Sequence[str]) -> list[tuple[str, ...]]:
        """Return each row's cells under ``headings``, in one spelling. None may identify anyone."""
        named, columns = {plain(heading): heading for heading in self.columns}, []
        private = {*HEADINGS["group"], "name"} - {"group"}
        private |= {plain(self.headings.get(field, "")) for field in ("path", "group")}
        for heading in headings:
            if plain(heading) not in named:
                found = listing(self.columns)
                raise JaxmedError(f"{self.file} has no column {heading!r}: found {found}")
            spellings: dict[str, str] = {}
            cells = self.columns[named[plain(heading)]]
            columns.append([spellings.setdefault(fold_text(cell), cell) for cell in cells])
            if plain(heading) in private:
                raise JaxmedError(
                    f"--by takes a column that names no patient or file, not {heading!r}"
                )
            if len(spellings) > MOST_STRATA:
                raise JaxmedError(
                    f"--by takes at most {MOST_STRATA} values, and {heading!r} has"
                    f" {len(spellings)}: add a column that puts them in bands, and name that"
                )
        return [tuple(column[row] for column in columns) for row in range(len(self.lines))]


def read_table(file: Path, named: Mapping[str, str], *needs: Sequence[str]) -> Table:
    """Read the table that has, for each of ``needs``, a column for one of those fields."""
    (header_line, header), *rows = _find_table(file, named, needs)
    rows = [(line, cells) for line, cells in rows if cells != header]
    if not rows:
        raise JaxmedError(f"{file} has no rows below its headings")
    if long := [line for line, cells in rows if any(cells[len(header) :])]:
        raise JaxmedError(f"{file} has more cells than line {header_line} on line {listing(long)}")
    table = [[(cells[i : i + 1] or [""])[0] for _, cells in rows] for i in range(len(header))]
    columns = find_columns(header, named, file)
    # A column of "train" and "test" is the split, whatever its name.
    parts = [{*map(split_named, {*cells} - {""})} for cells in table]
    splits = [at for at, own in enumerate(parts) if len(own) > 1 and "" not in own]
    if len(splits) > 1 and "split" not in columns:
        found = listing(header[at] for at in splits)
        raise JaxmedError(f"{file} has several splits ({found}): choose one with --split-column")
    for position in splits:
        kept = {f: at for f, at in columns.items() if at != position or f in ("path", "label")}
        columns = {"split": position} | kept
    return Table(
        file,
        lines=[line for line, _ in rows],
        cells={field: table[position] for field, position in columns.items()},
        headings={field: header[position] for field, position in columns.items()},
        columns=dict(zip(header, table, strict=True)),
    )


def _find_table(file: Path, named: Mapping[str, str], needs: Sequence[Sequence[str]]) -> Rows:
    """Return the rows from the headings on, passing over titles and other worksheets."""

    def lacks(cells: list[str]) -> list[Sequence[str]]:
        present = {*map(plain, cells)}
        choices = HEADINGS | {field: (plain(heading),) for field, heading in named.items()}
        return [need for need in needs if not any(present & {*choices[f]} for f in need)]

    nearest: list[str] = []
    for rows in (
        _read_workbook(file) if file.suffix.lower().startswith(".xls") else _read_text(file)
    ):
        rows = [(line, cells) for line, cells in rows if any(cells)]
        for index, (_, cells) in enumerate(rows[:MOST_TITLE_ROWS]):
            if not lacks(cells):
                return rows[index:]
            nearest = min(nearest, cells, key=lambda row: (len(lacks(row)), -len(row)))
    field = lacks(nearest)[0][0]
    wanted = repr(named[field]) if field in named else f"of {MEANINGS[field]}"
    found = listing(cell[:40] for cell in nearest if cell) or "nothing"
    raise JaxmedError(
        f"{file} has no column {wanted} (found {found}): name it with --{field}-column"
    )


def _read_text(file: Path) -> Iterator[Rows]:
    """Yield the rows as each separator would divide them."""
    try:
        text = file.read_text("utf-8-sig")
        for delimiter in ",;\t|":
            reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
            yield [(reader.line_num, [_tidy(cell) for cell in row]) for row in reader]
    except UnicodeDecodeError as error:
        raise JaxmedError(f"{file} is not UTF-8 text: save it as CSV UTF-8") from error
    except csv.Error as error:
        raise JaxmedError(f"{file} is not a valid CSV file: {error}") from error


def _read_workbook(file: Path) -> list[Rows]:
    """Return the rows of each worksheet."""
    import openpyxl

    try:
        with (
            warnings.catch_warnings(action="ignore"),  # They are about styles.
            closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book,
        ):
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # Some programs record the wrong ones.
            return [
                [(line, [*map(_shown, row)]) for line, row in enumerate(sheet.iter_rows(), 1)]
                for sheet in book.worksheets
            ]
    except Exception as error:  # A damaged workbook fails in the zip, the XML or the reader.
        raise JaxmedError(
            f"cannot read {file}: save it as .xlsx or CSV ({cause(error)})"
        ) from error


def _shown(cell: Any) -> str:
    """Return a cell as Excel shows it: 7 in the format 000 is 007."""
    if isinstance(cell.value, int) and re.fullmatch("0+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    return "" if cell.value is None else _tidy(str(cell.value))


def _tidy(cell: str) -> str:
    """A failed look-up leaves #N/A, and a column with gaps is often exported with 7 as 7.0."""
    text = cell.replace("\0", "").strip()
    return "" if text == "#N/A" else re.sub(r"^(\d+)\.0$", r"\1", text)
