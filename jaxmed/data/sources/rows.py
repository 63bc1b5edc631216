"""What each row of a table says of its image or its patient."""

import re
from collections.abc import Sequence
from pathlib import Path

from jaxmed.data.options import Options
from jaxmed.data.record import Listing, Record
from jaxmed.data.sources.classes import FORMULA_ERROR, fold_text
from jaxmed.data.sources.columns import UNKNOWN, find_groups, find_labels, find_split
from jaxmed.data.sources.headings import FOLD_HEADINGS, split_named, unit_named
from jaxmed.data.sources.table import Table
from jaxmed.errors import JaxmedError, listing

MOST_STRATA = 30
# How a spreadsheet saves a number of 12 digits, and an identifier that it took for a date.
_MONTH = "(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
MANGLED = re.compile(rf"\d([.,]\d+)?E\+\d+|\d\d?-{_MONTH}|{_MONTH}-\d\d")


def read_rows(
    table: Table,
    options: Options,
    path_column: str | None,
    *,
    files: Sequence[str] = (),
    training: bool = True,
) -> Listing:
    """Return a record for each row, named by its cell under ``path_column``, and with no file yet.

    If no column holds labels, they are all empty. For prediction, only the groups are read.

    Args:
        files: The path of a file of each row's, if a join has found them.
    """
    found, blank = table.account(), [""] * len(table.lines)
    named = {field: table.heading(name) for field, name in options.columns.items()}
    paths = table[path_column] if path_column else blank
    split = named.get("split") or (find_split(table) if training else None)
    free = [h for h in table.columns if h not in (*named.values(), path_column, split)]
    fold = named.get("fold") or next((h for h in table.usual(FOLD_HEADINGS) if h in free), None)

    labels: list[str] = []
    if "label" in named and training:
        labels = table[named["label"]]
        found.readings.append(f"The labels come from the column {named['label']!r}, as asked.")
    elif training:
        labels, why = find_labels(table, free, files or paths)
        found.readings += [why] if why else []
    needed = [*map(bool, labels or table.lines)]  # A row with no label is skipped anyway.

    group, groups = named.get("group"), blank
    if not options.sets_groups and not group and (chosen := find_groups(table, free, labels)):
        group, why = chosen
        found.readings += [why] if why else []
    if group and not options.sets_groups:
        found.grouped_by, found.unit = f"the column {group!r}", unit_named(group) or "group"
        is_optional = found.unit not in ("patient", "group") and "group" not in named
        groups = _identifiers(table, group, [is_needed and not is_optional for is_needed in needed])
    splits = _splits(table, split, needed) if split and training else blank
    folds = blank
    if fold and training:  # Held-out rows need none.
        trains = [need and part in ("", "train") for need, part in zip(needed, splits, strict=True)]
        folds = _identifiers(table, fold, trains)
    strata = _strata(table, options.strata, {path_column, group})
    rows = zip(
        paths, labels or blank, groups, folds, splits, blank, strata, table.lines, strict=True
    )
    nowhere = Path()
    found.records = [Record(nowhere, *row) for row in rows]
    return found


def check_filled(table: Table, heading: str, cells: Sequence[str], needed: Sequence[bool]) -> None:
    """Refuse a blank, or what a spreadsheet has left of a value, in a row that needs one."""
    rows = [
        (line, cell) for line, cell, need in zip(table.lines, cells, needed, strict=True) if need
    ]
    if blank := [line for line, cell in rows if not cell]:
        raise JaxmedError(f"{table.file} has no {heading} on line {listing(blank)}")
    for line, cell in rows:
        if FORMULA_ERROR.fullmatch(cell) or MANGLED.fullmatch(cell):
            raise JaxmedError(
                f"{table.file} has {cell} for the {heading} on line {line}: a spreadsheet has lost"
                " its value, so restore it as text"
            )


def _identifiers(table: Table, heading: str, needed: Sequence[bool]) -> list[str]:
    cells = ["" if cell.casefold() in UNKNOWN else cell for cell in table[heading]]
    check_filled(table, heading, cells, [n or bool(c) for n, c in zip(needed, cells, strict=True)])
    return cells


def _splits(table: Table, heading: str, needed: Sequence[bool]) -> list[str]:
    cells = table[heading]
    check_filled(table, heading, cells, needed)
    parts = {cell: split_named(cell) for cell in {*cells}}
    for line, cell in zip(table.lines, cells, strict=True):
        if cell and not parts[cell]:
            raise JaxmedError(
                f"{table.file} has {cell!r} on line {line}, not train, validation or test"
            )
    return [parts[cell] for cell in cells]


def _strata(table: Table, names: Sequence[str], private: set[str | None]) -> list[tuple[str, ...]]:
    """Return each row's cells under the headings of ``--by``, in one spelling."""
    columns = []
    for heading in map(table.heading, names):
        spellings: dict[str, str] = {}
        columns.append([spellings.setdefault(fold_text(cell), cell) for cell in table[heading]])
        if heading in private or unit_named(heading) not in ("", "group"):
            raise JaxmedError(f"--by takes a column that names no patient or file, not {heading!r}")
        if len(spellings) > MOST_STRATA:
            raise JaxmedError(
                f"--by takes a column of at most {MOST_STRATA} values, and {heading!r} has"
                f" {len(spellings)}: add a column that divides it into bands"
            )
    return [*zip(*columns, strict=True)] or [()] * len(table.lines)
