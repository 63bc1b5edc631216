"""Small studies on disk, and what was read from them."""

import csv
import functools
import io
from collections import Counter

import openpyxl
from drawing import texture
from PIL import Image


@functools.cache
def picture(seed):
    """A PNG file's bytes. The reader goes by content, so they serve under any extension."""
    Image.fromarray(texture(seed, 32)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def write_pictures(root, names):
    for seed, name in enumerate(names):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(picture(seed))


def write_sheet(file, header, rows, delimiter=","):
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream, delimiter=delimiter).writerows([header.split(","), *rows])
    return file


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def summary(dataset):
    """Return the images in each class, the number of groups, and the word for one."""
    return dict(Counter(r.label for r in dataset.records)), len({*dataset.groups}), dataset.unit


def partition(names, keys):
    """Return the sets of names that share a key."""
    parts = {}
    for name, key in zip(names, keys, strict=True):
        parts.setdefault(key, set()).add(name)
    return {frozenset(part) for part in parts.values()}
