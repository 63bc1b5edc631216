"""Manifests: a row an image, with its path, its label, and perhaps its patient, split or fold."""

from pathlib import Path

from jaxmed.data.options import COLUMNS, Options
from jaxmed.data.record import Listing, Omission, Record
from jaxmed.data.sources.files import find_files, open_files, skip_masks
from jaxmed.data.sources.table import read_table


def list_manifest(file: Path, options: Options, *, training: bool) -> Listing:
    """Paths are relative to the manifest. One that is a folder stands for all the images in it."""
    fields: tuple[str, ...] = COLUMNS if training else ("path", "group")
    table = read_table(file, options.columns, ["path"], *[["label"]] * training)
    if options.split_by_image or options.group_pattern:
        fields = tuple(field for field in fields if field != "group")
    found, listed, folders = Listing(), Listing(), Listing()
    rows = zip(table.lines, table.rows(*fields), table.strata(options.strata), strict=True)
    for line, row, strata in rows:
        name = row.pop("path").replace("\\", "/")
        record = Record(file.parent / name, name, **row, strata=strata)
        if training and not record.label:
            listed.skipped.append(Omission(name or f"{file.name} line {line}", "no label"))
        elif (file.parent / name).is_dir():
            series = _list_series(record, file.parent / name)
            if training:
                folders.extend(series)
            else:  # A prediction keeps the order of the rows.
                found.extend(open_files(listed, training=False, named=True))
                found.extend(open_files(series, training=False, named=False))
                listed = Listing()
        else:
            listed.records.append(record)
    if training:
        skip_masks(listed)
    found.extend(open_files(listed, training=training, named=True))
    found.extend(open_files(folders, training=training, named=False))
    if "group" in table.headings:
        found.grouped_by = f"the column {table.headings['group']!r}"
    return found


def _list_series(row: Record, folder: Path) -> Listing:
    inside, prefix = find_files(folder), row.name.rstrip("/") + "/"
    return Listing(
        [row._replace(path=record.path, name=prefix + record.name) for record in inside.records],
        [Omission(prefix + name, reason) for name, reason in inside.skipped],
        [] if inside.records else [Omission(row.name, "an empty folder")],
    )
