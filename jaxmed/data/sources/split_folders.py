"""The split that the names of folders show, such as ``train`` and ``b. Testing Set``."""

import os
import re
from collections.abc import Iterable

from jaxmed.data.record import Listing
from jaxmed.data.sources.headings import split_named
from jaxmed.errors import listing

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def split_mentioned(name: str) -> str:
    """Return the part of a split that a folder's or a sheet's name mentions among other words.

    >>> [split_mentioned(n) for n in ("trainLabels.csv", "test1", "train_val", "train_test")]
    ['train', 'test', 'train', '']
    """
    parts = {*map(split_named, [name, *_WORD.findall(name)])} - {""}
    parts -= {"validation"} if "train" in parts else set()
    return parts.pop() if len(parts) == 1 else ""


def is_split(parts: Iterable[str]) -> bool:
    """Say whether there is something to train on and something that is set aside."""
    return {*parts} - {""} > {"train"}


def split_by_folders(found: Listing) -> None:
    """Give a sheet's images the split of their folders, unless the sheet has a split or folds."""
    if any(record.split or record.fold for record in found.records):
        return
    homes = [record.name.rpartition("/")[0] + "/" for record in found.records]
    labelled = {home for home, record in zip(homes, found.records, strict=True) if record.label}
    shared = os.path.commonprefix([*labelled]).rfind("/") + 1  # noqa: RUF071 (cut at a slash)
    places = {home: home[shared:].split("/") for home in labelled}
    parts = {name: split_mentioned(name) for name in {n for own in places.values() for n in own}}
    folders = {home: next(filter(parts.get, own), "") for home, own in places.items()}
    if not is_split(parts[name] for name in folders.values()):
        return
    found.records = [
        record._replace(split=parts[folders.get(home, "")] or "train")
        for home, record in zip(homes, found.records, strict=True)
    ]
    names = {*folders.values()}
    rest = " Images outside them are for training." if "" in names else ""
    found.readings.append(
        f"The split comes from the folders ({listing(sorted(names - {''}), 3)}).{rest}"
    )
