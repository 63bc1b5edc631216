"""Finding the table in a sheet: its worksheet, its separator and its row of headings."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from shlex import quote

from jaxmed.data.options import Options
from jaxmed.data.record import Listing, Omission
from jaxmed.data.sources.headings import PERHAPS_LABEL, field_named, plain
from jaxmed.data.sources.spreadsheets import (
    DELIMITERS,
    Row,
    Worksheet,
    parse_rows,
    read_text,
    read_workbook,
)
from jaxmed.data.sources.weighing import Reading, choose
from jaxmed.errors import JaxmedError, listing

MOST_TITLE_ROWS = 20


@dataclass(frozen=True)
class Table:
    """The cells below a row of headings.

    Attributes:
        lines: Where each row is in the file.
        columns: Each column's cells, by its heading.
        repeated: The headings that several different columns have, in their plain form.
        readings: A sentence on the choice of worksheet, if there was one to make.
        passed_over: The worksheets that were not read.
    """

    file: Path
    lines: list[str]
    columns: dict[str, list[str]]
    repeated: frozenset[str] = frozenset()
    readings: list[str] = field(default_factory=list)
    passed_over: list[Omission] = field(default_factory=list)

    def __getitem__(self, heading: str) -> list[str]:
        if plain(heading) in self.repeated:
            raise JaxmedError(f"{self.file} has two {plain(heading)} columns")
        return self.columns[heading]

    def heading(self, name: str) -> str:
        """Return the heading that a user means, whatever its letter case and separators."""
        if matches := [heading for heading in self.columns if plain(heading) == plain(name)]:
            return matches[0]
        raise JaxmedError(f"{self.file} has no column {name!r}: found {listing(self.columns)}")

    def usual(self, headings: Sequence[str]) -> list[str]:
        """Return those of some plain headings that it has, in their order."""
        return [own for heading in headings for own in self.columns if plain(own) == heading]

    def lacks(self, meaning: str, field: str) -> JaxmedError:
        for heading, cells in self.columns.items():
            if field_named(heading) == field and not any(cells):
                return JaxmedError(
                    f"{self.file} has no {meaning}, since its column {heading!r} is empty: fill it"
                    f" in, or name another with --{field}-column"
                )
        found = listing(heading[:40] for heading in self.columns)
        return JaxmedError(
            f"{self.file} has no column of {meaning} (found {found}): name it with --{field}-column"
        )

    def account(self) -> Listing:
        """Start the listing of its images."""
        return Listing(skipped=[*self.passed_over], readings=[*self.readings], rows=len(self.lines))


def read_table(file: Path, options: Options) -> Table:
    """Read a CSV, TSV or Excel file. Title lines above the headings are passed over."""
    named = {*map(plain, options.columns.values())}
    if file.suffix.lower().startswith(".xls"):
        return _from_workbook(file, named, options.worksheet)
    text = read_text(file)
    tops = {d: [*itertools.islice(parse_rows(file, text, d), MOST_TITLE_ROWS)] for d in DELIMITERS}
    headers = {delimiter: _header(rows, named) for delimiter, rows in tops.items()}
    delimiter = max(headers, key=lambda d: _fit(headers[d], named))
    rows = [*parse_rows(file, text, delimiter, max(len(headers[delimiter].cells), 1))]
    return _tabulate(file, [Worksheet("", rows)], named)


def _from_workbook(file: Path, named: set[str], wanted: str | None) -> Table:
    sheets, readings = [sheet for sheet in read_workbook(file) if sheet.rows], []
    visible = [sheet for sheet in sheets if not sheet.is_hidden]
    if wanted not in (None, "*"):
        if not (chosen := [s for s in sheets if s.name.casefold() == str(wanted).casefold()]):
            found = listing(sheet.name for sheet in sheets)
            raise JaxmedError(f"{file} has no worksheet {wanted!r}: found {found}")
    elif len(visible) < 2:
        chosen = visible
    elif wanted:
        headers = [_header(sheet.rows, named) for sheet in visible]
        best = max(headers, key=lambda row: _fit(row, named))
        pairs = zip(visible, headers, strict=True)
        chosen = [sheet for sheet, own in pairs if _words(own.cells) == _words(best.cells)]
    else:
        offers = [_weigh_worksheet(sheet, named) for sheet in visible]
        try:
            sheet, why = choose(
                "the rows come from", offers, lambda one, other: one.rows == other.rows
            )
        except JaxmedError as error:
            raise JaxmedError(f"in {file}, {error}, or read all with --worksheet '*'") from error
        chosen, readings = [sheet], [why]
    table = _tabulate(file, chosen, named)
    table.readings.extend(readings)
    table.passed_over.extend(
        Omission(sheet.name, "a hidden worksheet" if sheet.is_hidden else "another worksheet")
        for sheet in sheets
        if sheet not in chosen
    )
    return table


def _weigh_worksheet(sheet: Worksheet, named: set[str]) -> Reading[Worksheet]:
    """The study's worksheet says which images or patients, and their labels. A legend does not."""
    header = _header(sheet.rows, named)
    fields = {*map(field_named, header.cells)}
    has_labels = "label" in fields or any(map(PERHAPS_LABEL.fullmatch, _words(header.cells)))
    signs = has_labels + bool(fields & {"path", "group"}) + len(named & _words(header.cells))
    rows = sum(row.line > header.line for row in sheet.rows)
    weight = 10**signs * min(rows, 10)
    option = f"--worksheet {quote(sheet.name)}"
    return Reading(f"the worksheet {sheet.name!r}", f"{rows} rows", option, weight, sheet)


def _words(cells: Iterable[str]) -> set[str]:
    return {*map(plain, cells)} - {""}


def _fit(row: Row, named: set[str]) -> tuple[int, int]:
    """Say how much a row is like headings: how many it has that are known, and how many in all."""
    words = _words(row.cells)
    known = sum(bool(word in named or field_named(word)) for word in words)
    return known, sum(not word.isdigit() for word in words)


def _header(rows: Sequence[Row], named: set[str]) -> Row:
    """A title may hold a usual heading too, but it is much narrower than the table."""
    top = rows[:MOST_TITLE_ROWS]
    widths = sorted(sum(map(bool, row.cells)) for row in top)
    wide = [row for row in top if 2 * sum(map(bool, row.cells)) > widths[len(widths) // 2]]
    return max(wide, key=lambda row: _fit(row, named), default=Row(0, []))


def _tabulate(file: Path, sheets: Sequence[Worksheet], named: set[str]) -> Table:
    """Put the rows of worksheets that have the same headings one below another."""
    lines, columns, repeated = list[str](), dict[str, list[str]](), set[str]()
    headings: dict[str, str] = {}
    for sheet in sheets:
        line, header = _header(sheet.rows, named)
        rows = [row for row in sheet.rows if row.line > line and row.cells != header]
        if long := [row.line for row in rows if any(row.cells[len(header) :])]:
            raise JaxmedError(f"{file} has more cells than line {line} on line {listing(long)}")
        own: dict[str, list[str]] = {}
        for at, heading in enumerate(header):
            cells = [row.cells[at] if at < len(row.cells) else "" for row in rows]
            if heading:
                name = headings.setdefault(plain(heading), heading)
                repeated |= {plain(name)} if own.setdefault(name, cells) != cells else set()
        for heading, cells in own.items():
            columns.setdefault(heading, []).extend(cells)
        where = f" of {sheet.name}" if len(sheets) > 1 else ""
        lines += [f"{row.line}{where}" for row in rows]
    if not lines:
        raise JaxmedError(f"{file} has no rows below its headings")
    return Table(file, lines, columns, frozenset(repeated))
