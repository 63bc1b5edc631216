"""Manifests: a row an image, with its path, its label, and perhaps its patient, split or fold."""

import itertools
import os
from pathlib import Path
from shlex import quote

from jaxmed.data.options import Options
from jaxmed.data.record import Listing, Omission, Record
from jaxmed.data.sources.classes import fold_text
from jaxmed.data.sources.files import find_files, open_files
from jaxmed.data.sources.headings import PATH_HEADINGS
from jaxmed.data.sources.joins import weigh_image_joins
from jaxmed.data.sources.locating import Files, has_extension
from jaxmed.data.sources.masks import skip_masks
from jaxmed.data.sources.rows import check_filled, read_rows
from jaxmed.data.sources.table import Table, read_table
from jaxmed.data.sources.weighing import choose
from jaxmed.errors import JaxmedError

SAMPLE = 20  # Rows to try, in finding the column whose cells are paths.


def list_manifest(file: Path, options: Options, *, training: bool) -> Listing:
    """List the images in the order of the rows. A row that is a folder stands for all in it.

    Paths are relative to the manifest. If none is, the files are looked for by name below it.
    """
    table = read_table(file, options)
    heading = _path_column(table, options)
    found = read_rows(table, options, heading, training=training)
    if training and not any(record.label for record in found.records):
        raise table.lacks("labels", "label")
    needed = [bool(record.label) or not training for record in found.records]
    check_filled(table, heading, table[heading], needed)
    rows, found.records = found.records, []
    found.skipped += [
        Omission(row.name or f"{file.name} line {row.line}", "no label")
        for row, is_needed in zip(rows, needed, strict=True)
        if not is_needed
    ]
    rows = _locate([*itertools.compress(rows, needed)], file.parent, found)
    for is_series, run in itertools.groupby(rows, _is_folder):
        listed = Listing([] if is_series else [*run])
        for row in run if is_series else []:
            listed.extend(_list_series(row, file.parent / row.name))
        opened = open_files(listed, training=training, named=not is_series)
        if training or is_series:
            skip_masks(opened)
        found.extend(opened)
    return found


def _path_column(table: Table, options: Options) -> str:
    """Take the column whose cells are files, and failing that the one that holds their names."""
    if options.path_column:
        return table.heading(options.path_column)
    folder, named = table.file.parent, {*map(table.heading, options.columns.values())}
    usual = [heading for heading in table.usual(PATH_HEADINGS) if heading not in named]
    for heading in usual:
        cells = [*filter(None, table[heading])]
        if any(_exists(folder, cell) for cell in cells[:: len(cells) // SAMPLE + 1]):
            return heading
    files = Files(folder, (record.name for record in find_files(folder).records))
    if joins := [*weigh_image_joins(table, files, options)]:
        return choose(
            "rows and files are matched by", joins, lambda one, other: one.rows == other.rows
        )[0].heading
    names = [h for h, cells in table.columns.items() if has_extension(cells[0])]
    if candidates := usual + names:
        return candidates[0]  # Its files are missing, and the error will name them.
    raise JaxmedError(
        f"{table.lacks('paths', 'path')}, or give the folder of images as DATA, with"
        f" --labels {quote(str(table.file))}"
    )


def _locate(rows: list[Record], folder: Path, found: Listing) -> list[Record]:
    """Give each row its file, and its name as that is on the disk."""
    names = [row.name.replace("\\", "/") for row in rows]
    missing = [at for at, name in enumerate(names) if not _exists(folder, name)]
    if missing:
        files = Files(folder, (record.name for record in find_files(folder).records))
        matches = files.find([names[at] for at in missing])
        if not any(matches) and len(missing) == len(names):
            raise JaxmedError(
                f"none of the {len(names)} files, such as {names[0]}, is in {folder} or below it:"
                " give the folder of images as DATA, and the sheet with --labels"
            )
        for at, own in zip(missing, matches, strict=True):
            if len(missing) < len(names):  # Then a file elsewhere is another of the same name.
                home = fold_text(names[at].removeprefix("./").rpartition("/")[0])
                own = [m for m in own if fold_text(files.names[m].rpartition("/")[0]) == home]
            if own:
                names[at] = files.names[files.only(names[at], own, rows[at])]
        if count := sum(names[at] != rows[at].name.replace("\\", "/") for at in missing):
            found.readings.append(f"{count} files are not at their paths, and were found by name.")
    return [row._replace(path=folder / n, name=n) for row, n in zip(rows, names, strict=True)]


def _exists(folder: Path, name: str) -> bool:
    """Unlike ``Path.exists``, this takes any cell, however long."""
    return os.access(folder / name.replace("\\", "/"), os.F_OK)


def _is_folder(row: Record) -> bool:
    return not has_extension(row.name) and Path(str(row.path)).is_dir()


def _list_series(row: Record, folder: Path) -> Listing:
    inside, prefix = find_files(folder), row.name.rstrip("/") + "/"
    return Listing(
        [row._replace(path=record.path, name=prefix + record.name) for record in inside.records],
        [Omission(prefix + name, reason) for name, reason in inside.skipped],
        [] if inside.records else [Omission(row.name, "an empty folder")],
    )
