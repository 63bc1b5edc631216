"""Manifests: a row an image, with its path, label, and optionally its patient and fold."""

import csv
import io
import re
from pathlib import Path

from jaxmed.data.folders import SPLIT_ADVICE, SPLIT_NAMES
from jaxmed.data.record import Record
from jaxmed.errors import JaxmedError, listing

MANIFEST_SUFFIXES = frozenset({".csv", ".tsv"})

# The headings of each column, in lower case and without separators. The first one present wins.
HEADINGS = {
    "path": ("path", "filepath", "imagepath", "file", "filename", "image"),
    "label": ("label", "class", "diagnosis"),
    "group": ("patient", "patientid", "pid", "subject", "subjectid", "group", "groupid"),
    "fold": ("fold",),
}


def read_manifest(file: Path, *, labelled: bool = True) -> list[Record]:
    """Read a manifest whose paths are relative to it. Unless ``labelled``, read the paths alone."""
    (header_line, header), *rows = _read_rows(file)
    columns = _find_columns(file, header, labelled)
    if not rows:
        raise JaxmedError(f"{file} lists no images")
    if long := [line for line, cells in rows if any(cells[len(header) :])]:
        raise JaxmedError(f"{file} has more cells than line {header_line} on line {listing(long)}")

    for column, heading in enumerate(header if labelled else []):
        words = {cell.lower() for _, cells in rows for cell in cells[column : column + 1] if cell}
        if words and words <= SPLIT_NAMES:
            raise JaxmedError(f"{file} gives a split in {heading!r}: remove it, and {SPLIT_ADVICE}")

    values = {}
    for field, column in columns.items():
        values[field] = [cells[column] if column < len(cells) else "" for _, cells in rows]
        if blank := [line for (line, _), cell in zip(rows, values[field], strict=True) if not cell]:
            raise JaxmedError(f"{file} has no {header[column]} on line {listing(blank)}")
    names = [name.replace("\\", "/") for name in values.pop("path")]
    return [
        Record(file.parent / name, name, **{field: cells[row] for field, cells in values.items()})
        for row, name in enumerate(names)
    ]


def _read_rows(file: Path) -> list[tuple[int, list[str]]]:
    """Return the numbered rows that are not blank, from the one with a path heading on."""
    try:
        text = file.read_text("utf-8-sig")
        for delimiter in ",;\t":
            reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
            for index, (_, cells) in enumerate(rows[:20]):
                if any(_plain(cell) in HEADINGS["path"] for cell in cells):
                    return [row for row in rows[index:] if any(row[1])]
    except UnicodeDecodeError as error:
        raise JaxmedError(f"{file} is not UTF-8 text: save it as CSV UTF-8") from error
    except csv.Error as error:
        raise JaxmedError(f"{file} is not a valid CSV file: {error}") from error
    raise JaxmedError(f"{file} has no column of paths: name it one of {listing(HEADINGS['path'])}")


def _find_columns(file: Path, header: list[str], labelled: bool) -> dict[str, int]:
    headings = [_plain(cell) for cell in header]
    columns = {}
    for field in HEADINGS if labelled else ["path"]:
        if present := [name for name in HEADINGS[field] if name in headings]:
            if headings.count(present[0]) > 1:
                raise JaxmedError(f"{file} has two {present[0]} columns")
            columns[field] = headings.index(present[0])
    if labelled and "label" not in columns:
        raise JaxmedError(
            f"{file} has no column of labels: name it one of {listing(HEADINGS['label'])}"
        )
    return columns


def _plain(heading: str) -> str:
    return re.sub(r"[\s_.-]", "", heading.lower())
