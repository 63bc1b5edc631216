"""A hospital's export: a folder of images, and a sheet with a row for each patient or image."""

from collections.abc import Sequence
from pathlib import Path

from jaxmed.data.options import Options
from jaxmed.data.record import Listing, Omission, Record
from jaxmed.data.sources.classes import fold_text
from jaxmed.data.sources.headings import unit_named
from jaxmed.data.sources.identifiers import identifiers
from jaxmed.data.sources.joins import Join, weigh_image_joins, weigh_patient_joins
from jaxmed.data.sources.locating import Files, file_of
from jaxmed.data.sources.repeats import describe_difference
from jaxmed.data.sources.rows import read_rows
from jaxmed.data.sources.table import Table
from jaxmed.data.sources.weighing import DECISIVE, choose, determines
from jaxmed.errors import JaxmedError, listing


class UnrelatedSheetError(JaxmedError):
    """No column of a sheet names any of the files."""


def join_sheet(images: Listing, folder: Path, table: Table, options: Options) -> Listing:
    """Give each image what its row says. Files and rows that have no match are skipped."""
    frames: dict[str, list[Record]] = {}
    for record in images.records:
        frames.setdefault(file_of(record), []).append(record)
    files = Files(folder, frames)
    join, why = _choose_join(table, files, [own[0] for own in frames.values()], options)
    names_images = join.matches is not None
    path_column = join.heading if names_images and not unit_named(join.heading) else None
    examples = dict(zip(join.rows, files.names, strict=True))
    paths = [examples.get(row, "") for row in range(len(table.lines))]
    found = read_rows(table, options, path_column, files=paths)
    found.readings.append(why)
    rows, cells, found.records = found.records, table[join.heading], []
    found.skipped[:0], found.unreadable = images.skipped, images.unreadable
    if not names_images and not found.grouped_by:
        rows = [row._replace(group=cell) for row, cell in zip(rows, cells, strict=True)]
        found.grouped_by = f"the column {join.heading!r}"
        found.unit = unit_named(join.heading) or "group"
    if found.grouped_by:
        found.grouped_by += f", joined by {join.way}"

    owners = _rows_of_each_file(join, rows, cells, files)
    for own, said in zip(frames.values(), owners, strict=True):
        found.records += [_label(record, row) for row in said for record in own]
        found.skipped += [Omission(r.name, f"no row in {table.file.name}") for r in own if not said]
    used = {row.line for said in owners for row in said}
    found.skipped += _unused_rows(table, join.heading, rows, used)
    return found


def _rows_of_each_file(
    join: Join, rows: Sequence[Record], cells: Sequence[str], files: Files
) -> list[list[Record]]:
    if join.matches is None:
        return [[rows[row]] if row >= 0 else [] for row in join.rows]
    owners: list[list[Record]] = [[] for _ in files.names]
    for row, cell, matches in zip(rows, cells, join.matches, strict=True):
        if matches:
            owners[files.only(cell, matches, row)].append(row)
    return owners


def _label(image: Record, row: Record) -> Record:
    return row._replace(path=image.path, name=image.name, patient=image.patient)


def _choose_join(
    table: Table, files: Files, records: Sequence[Record], options: Options
) -> tuple[Join, str]:
    joins = [] if options.join_by else [*weigh_image_joins(table, files, options)]
    joins = [join for join in joins if not unit_named(join.answer.heading) or options.path_column]
    if not (options.path_column or any(join.weight > DECISIVE for join in joins)):
        joins += weigh_patient_joins(table, records, options)
    if not joins:
        example = records[0].name
        raise UnrelatedSheetError(
            f"no column of {table.file} ({listing(table.columns)}) matches a file such as"
            f" {example}: name the column of file names with --path-column, or find the patient in"
            " each name with --group-pattern"
        )
    if not any(join.weight for join in joins):
        raise JaxmedError(
            f"{table.file} matches only by {joins[0]}: if those are the patients, give"
            f" {joins[0].option}, or else find them with --group-pattern"
        )

    def agree(one: Join, other: Join) -> bool:
        """The other way is needless if it puts no file under another of this one's keys."""
        keys = table[one.heading if other.matches else other.heading]
        pairs = (pair for pair in zip(one.rows, other.rows, strict=True) if min(pair) >= 0)
        return all(keys[own] == keys[others] for own, others in pairs)

    finest = [j for j in joins if not any(_refines(o.answer, j.answer) and o.weight for o in joins)]
    return choose("rows and files are matched by", finest, agree)


def _refines(one: Join, other: Join) -> bool:
    """Say whether one way matches all the files of another and tells more of them apart."""
    covers = all(own >= 0 for own, others in zip(one.rows, other.rows, strict=True) if others >= 0)
    is_finer = len({*one.rows} - {-1}) > len({*other.rows} - {-1})
    return one.heading != other.heading and covers and is_finer and determines(one.rows, other.rows)


def _unused_rows(
    table: Table, heading: str, rows: Sequence[Record], used: set[str]
) -> list[Omission]:
    """Account for the rows that no image took. One that repeats a key must agree with the first."""
    exact, loose = [*map(fold_text, table[heading])], identifiers(table[heading])
    firsts: dict[tuple[int, str], Record] = {}  # By the exact key, and by the loose one.
    for row, *keys in zip(rows, exact, loose, strict=True):
        firsts |= dict.fromkeys(enumerate(keys), row) if row.line in used else {}
    omissions = []
    for row, *keys in zip(rows, exact, loose, strict=True):
        if row.line in used:
            continue
        first = next(filter(None, map(firsts.get, enumerate(keys))), None)
        if first and (difference := describe_difference(first, row)):
            raise JaxmedError(
                f"{table.file} has one {heading} {difference}. If each row is an image, name the"
                " column of file names with --path-column"
            )
        reason = f"another row for the same {heading}" if first else "a row with no images"
        omissions.append(Omission(f"{table.file.name} line {row.line}", reason))  # No identifier.
    return omissions
