"""Telling segmentation masks from images, by their names and by their pixels.

Names alone are not enough: masks are also called ``case1_tumor``, and classes ``with_mask``.
"""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from jaxmed.data.images import decode
from jaxmed.data.record import Listing, Record

MASK = "a segmentation mask"
MOST_TAGS, SAMPLE = 20, 5

_SURE_FOLDER = re.compile(r"(.*[\W_])?(masks|segmentations?|ground[\W_]?truths?)")
_NEGATION = re.compile(r"(with|without|no|non|not)[\W_]")
_FOLDER = re.compile(
    r"(.*[\W_])?(masks?|segs?|segmentations?|gt|labels?|annotations?|rois?|outlines?|contours?)"
)
_NUMBER = re.compile(r"\d+")
_IMAGES = re.compile(r"images?|imgs?")
_IMAGE_WORD = re.compile(r"^(image|img)[\W_]|[\W_](image|img)$")
_LAST_WORD = re.compile(r"(.+?)(?:[\W_]+|(?<=\d))([^\W\d_]+)(?:[\W_]?\d+)?")
_FIRST_WORD = re.compile(r"([^\W\d_]+)[\W_]+(.+)")
# Beside the image that they name, these need no look at the pixels.
_WORDS = frozenset({"mask", "masks", "seg", "segmentation", "gt", "label", "anno", "d"})

Pair = tuple[Record, Record | None]  # What may be a mask, and the image that it would be of.


def is_mask_folder(name: str, siblings: Sequence[str]) -> bool:
    """Say whether a folder's name alone shows masks: ``masks``, unless beside ``no_masks``."""
    if not _SURE_FOLDER.fullmatch(name.casefold()):
        return False
    return not any(_NEGATION.match(sibling.casefold()) for sibling in siblings)


def skip_masks(found: Listing) -> None:
    """Skip the masks. Files that a word or a folder marks alike are judged together."""
    places = [_place(record.name) for record in found.records]
    images = {
        (f, _IMAGE_WORD.sub("", s)): r for (f, s), r in zip(places, found.records, strict=True)
    }
    tagged = defaultdict[tuple[str, bool], list[Pair]](list)
    cousins = defaultdict[tuple[str, str], dict[str, list[Record]]](lambda: defaultdict(list))
    masks, folders = set(), _folder_tags({folder for folder, _ in places})
    for record, (folder, stem) in zip(found.records, places, strict=True):
        last, first = _LAST_WORD.fullmatch(stem), _FIRST_WORD.fullmatch(stem)
        for word, rest in filter(None, [last and (last[2], last[1]), first and first.groups()]):
            image = images.get((folder, _IMAGE_WORD.sub("", rest)))
            if image is not None and image is not record and word in _WORDS:
                masks.add(record.name)
            elif word in _WORDS or image not in (None, record):
                tagged[word, image is None].append((record, image))
            elif last and word == last[2]:
                cousins[folder, rest][word].append(record)
        if folder in folders:
            tagged[folders[folder], True].append((record, None))
    for family in cousins.values():  # As in case1_ct and case1_outline.
        for word, own in family.items():
            if other := next((others[0] for w, others in family.items() if w != word), None):
                tagged[word, False] += [(record, other) for record in own]
    for kinds in (tagged.values(), _numbered_alike(found.records)):
        for pairs in sorted(kinds, key=len, reverse=True)[:MOST_TAGS]:
            names = {record.name for record, _ in pairs}
            if not names <= masks and _are_masks(pairs):
                masks |= names
    if masks:
        found.skip(MASK, lambda record: record.name in masks)


def _numbered_alike(records: Sequence[Record]) -> list[list[Pair]]:
    """Pair files of one folder and number whose names differ in form, as ``7.jpg`` and ``7.png``.

    Returns:
        The pairs for each form of name that has several.
    """
    families = defaultdict[tuple[str, str, str], list[tuple[str, Record]]](list)
    for record in records:
        folder, _, file = record.name.casefold().rpartition("/")
        if number := _NUMBER.search(file):
            families[folder, number[0], record.label].append((_NUMBER.sub("0", file), record))
    forms = defaultdict[str, list[Pair]](list)
    for family in families.values():
        for form, record in family if 1 < len(family) <= MOST_TAGS else []:
            if image := next((other for own, other in family if own != form), None):
                forms[form].append((record, image))
    return [pairs for pairs in forms.values() if len(pairs) >= SAMPLE]


def _place(name: str) -> tuple[str, str]:
    folder, _, file = name.casefold().rpartition("/")
    return folder, file.rpartition(".")[0] or file


def _folder_tags(folders: set[str]) -> dict[str, str]:
    """Find the folders that may hold masks, by a part of their path or by lying beside images."""
    parts = {folder: folder.split("/") for folder in folders}
    homes = {
        tuple(p[:at]) for p in parts.values() for at, n in enumerate(p) if _IMAGES.fullmatch(n)
    }
    return {
        folder: f"{name}/"
        for folder, own in parts.items()
        for at, name in enumerate(own)
        if _FOLDER.fullmatch(name)
        or (tuple(own[:at]) in homes and name and not _IMAGES.fullmatch(name))
    }


def _are_masks(pairs: Sequence[Pair]) -> bool:
    """Say whether a sample are all flat regions, while the images that they would be of are not."""
    sample = pairs[:: len(pairs) // SAMPLE + 1]
    return all(_is_flat(mask) and not (image and _is_flat(image)) for mask, image in sample)


def _is_flat(record: Record) -> bool:
    """Say whether an image is a few even regions, allowing for JPEG and for smoothed edges."""
    try:
        values = np.asarray(decode(record.path)[0].convert("L"), np.int16)
    except Exception:  # The survey will name it, with its cause.
        return False
    counts = np.sort(np.bincount(values.ravel()))
    steps = np.abs(np.diff(values, append=values[:, -1:]))
    if np.count_nonzero(counts) <= 16:
        return bool(np.mean(steps == 0) > 0.75)
    middle = np.mean((values > 24) & (values < 231))
    return bool(middle < 0.05 and middle < np.mean(values >= 231) and np.mean(steps <= 8) > 0.85)
