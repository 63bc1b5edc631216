"""A hospital's export: a folder of images, and a sheet with a row for each patient or image."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from jaxmed.data.classes import fold_text
from jaxmed.data.groups import group_by_pattern, match_pattern
from jaxmed.data.options import COLUMNS, Options
from jaxmed.data.record import Listing, Omission, Record
from jaxmed.data.sources.table import Table, read_table
from jaxmed.errors import JaxmedError, listing

Rows = dict[str, dict[str, Any]]  # By key, and then by field.
Join = tuple[str, list[str]]  # How files may name their rows, and each file's key that way.


def join_sheet(found: Listing, sheet: Path, options: Options) -> Listing:
    """Give each image its row's label. Files and rows that have no match are skipped."""
    table = read_table(sheet, options.columns, ["group", "path"], ["label"])
    key = "path" if "path" in table.cells else "group"
    rows = _index_rows(table, key)
    strata: dict[str, tuple[str, ...]] = {}
    for name, cells in zip(map(_key, table.cells[key]), table.strata(options.strata), strict=True):
        if name and strata.setdefault(name, cells) != cells:
            raise JaxmedError(f"{sheet} has rows for one {table.headings[key]} that differ in --by")
    if not found.records:
        return found
    if key == "path":
        joins = _by_file_name(found.records)
    elif options.group_pattern:
        keys = match_pattern(found.records, options.group_pattern)
        joins = iter([(f"the pattern {options.group_pattern}", keys)])
    else:
        joins = _by_patient(found.records, rows)
    how, keys = _choose(joins, rows, table, key, found.records[0].name)

    records, found.records = found.records, []
    for record, name in zip(records, keys, strict=True):
        if name:
            said = {field: cell for field, cell in rows[name].items() if field != "path"}
            found.records.append(record._replace(**said, strata=strata[name]))
        else:
            found.skipped.append(Omission(record.name, f"no row in {sheet.name}"))
    matched = {*keys}
    for line, cell in zip(table.lines, table.cells[key], strict=True):
        if _key(cell) not in matched:  # By its line, since its identifier may be a header's.
            found.skipped.append(Omission(f"{sheet.name} line {line}", "a row with no images"))
    if key == "path" and options.group_pattern:
        group_by_pattern(found, options.group_pattern)
    elif "group" in table.cells:
        found.grouped_by = f"the column {table.headings['group']!r}, joined by {how}"
    return found


def _key(name: str) -> str:
    return fold_text(name).replace("\\", "/").removeprefix("./")


def _index_rows(table: Table, key: str) -> Rows:
    rows: Rows = {}
    lines: dict[str, int] = {}
    for line, row in zip(table.lines, table.rows(*COLUMNS), strict=True):
        name = _key(row[key])
        first = rows.setdefault(name, row)
        if name and [*map(_key, first.values())] != [*map(_key, row.values())]:
            raise JaxmedError(
                f"{table.file} has one {table.headings[key]} on lines {lines[name]} and {line},"
                " and they disagree"
            )
        lines[name] = line
    rows.pop("", None)
    return rows


def _by_file_name(records: Sequence[Record]) -> Iterator[Join]:
    """Try the ends of the paths, longest first, with and without the extension."""
    files = [Path(re.sub(r"#\d+$", "", str(record.path))).absolute().parts for record in records]
    for depth in range(max(map(len, files)), 0, -1):
        names = ["/".join(parts[-depth:]) for parts in files]
        if len({*names}) == len({*files}):
            yield "file name", names
            yield "file name", [re.sub(r"\.\w+$", "", name) for name in names]


def _by_patient(records: Sequence[Record], rows: Rows) -> Iterator[Join]:
    """Try the surest way first."""
    yield "PatientID", [record.patient for record in records]
    places = [record.name.split("/") for record in records]
    for depth in range(max(map(len, places)) - 1):
        yield "folder", ["".join(parts[:-1][depth : depth + 1]) for parts in places]

    def longest_start(file: str) -> str:
        starts = (file[: gap.start()] for gap in re.finditer(r"[\W_]|$", file))
        return max((start for start in starts if _key(start) in rows), key=len, default="")

    yield "the start of the file name", [longest_start(parts[-1]) for parts in places]


def _choose(joins: Iterator[Join], rows: Rows, table: Table, key: str, example: str) -> Join:
    """Take the first way that finds any row, unless a later one finds over twice as many."""
    offered = [(how, [*map(_key, keys)]) for how, keys in joins]
    tried = [(how, [k if k in rows else "" for k in keys]) for how, keys in offered]
    found = [(how, keys) for how, keys in tried if any(keys)]
    if not found:
        raise JaxmedError(
            f"no {table.headings[key]} in {table.file} matches a file such as {example},"
            f" by {listing(dict.fromkeys(how for how, _ in tried)) or 'a unique name'}:"
            " check for lost leading zeros, or give --group-pattern"
        )
    unpadded = {name.lstrip("0") for name in rows} - {""}
    for how, keys in offered[: tried.index(found[0])]:
        pairs = ((a.lstrip("0"), b.lstrip("0")) for a, b in zip(keys, found[0][1], strict=True))
        if any(own in unpadded and other not in ("", own) for own, other in pairs):
            raise JaxmedError(
                f"{table.file} would match the files by {how}, but for lost leading zeros:"
                " restore them, or give --group-pattern"
            )
    first, best = found[0], max(found, key=lambda join: len({*join[1]} - {""}))
    if all(one in ("", other) for one, other in zip(first[1], best[1], strict=True)):
        return best
    if 2 * len({*first[1]} - {""}) < len({*best[1]} - {""}):
        raise JaxmedError(
            f"{table.file} matches the files both by {first[0]} and by {best[0]}, with different"
            " results: say which is the patient with --group-pattern"
        )
    return first
