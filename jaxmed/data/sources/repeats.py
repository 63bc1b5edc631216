"""An image counts once, however many rows name it."""

import os

from jaxmed.data.record import Listing, Omission, Record
from jaxmed.data.sources.classes import fold_text, label_key
from jaxmed.data.sources.identifiers import identifier
from jaxmed.errors import JaxmedError


def count_once(found: Listing) -> None:
    """Keep each image's first row, as in a sheet with a row for each box. The rest must agree."""
    if not found.rows:
        return
    firsts: dict[str, Record] = {}
    for record in found.records:
        first = firsts.setdefault(os.path.normpath(str(record.path)), record)
        if first is record:
            continue
        if difference := describe_difference(first, record):
            merge = ", or merge the classes with --rename" * (first.label != record.label)
            raise JaxmedError(f"{record.name} is {difference}: correct one{merge}")
        found.skipped.append(Omission(f"line {record.line}", "another row for the same image"))
    found.records = [*firsts.values()]


def describe_difference(one: Record, other: Record) -> str:
    """Say how two rows for the same thing contradict each other, if they do."""
    differences = {
        f"label ({one.label!r} and {other.label!r})": (
            label_key(one.label),
            label_key(other.label),
        ),
        "patient": (identifier(one.group), identifier(other.group)),
        "split": (one.split, other.split),
        "fold": (one.fold, other.fold),
        "--by column": (str(one.strata), str(other.strata)),
    }
    for field, (own, others) in differences.items():
        if fold_text(own) != fold_text(others):
            return f"on lines {one.line} and {other.line}, and they disagree on the {field}"
    return ""
