"""What the folders around an image say of it: ``[split/]class/[patient/]image``."""

import re
from pathlib import Path

from jaxmed.data.groups import FOLDERS
from jaxmed.data.record import Listing
from jaxmed.data.sources.headings import split_named
from jaxmed.errors import JaxmedError, listing

Folders = tuple[str, ...]

CONTAINERS = frozenset({"images", "image", "img", "imgs", "cropped"})
SIPAKMED_CELL = re.compile(r"(?:^|/)CROPPED/(\d+)_\d+\.\w+$")


def read_layout(found: Listing, root: Path) -> Listing:
    """Give each image its split, and unless the files hold their own, its class and patient."""
    records = found.records
    places = [tuple(record.name.split("/")[:-1]) for record in records]
    distinct = list(dict.fromkeys(places))
    splits, rests = _take_splits(_drop_wrappers(distinct), root)
    meanings = dict(zip(distinct, zip(splits, _drop_shared(rests), strict=True), strict=True))
    if all(record.label for record in records):
        pairs = zip(records, places, strict=True)
        found.records = [record._replace(split=meanings[place][0]) for record, place in pairs]
        return found
    if loose := [r.name for r, at in zip(records, places, strict=True) if not meanings[at][1]]:
        advice = ": if a sheet has their labels, name it with --labels"
        raise JaxmedError(
            f"{root} has images outside any class folder ({listing(loose, 3)}){advice}"
        )
    found.records, found.grouped_by = [], FOLDERS
    for record, place in zip(records, places, strict=True):
        split, (label, *inner) = meanings[place]
        group = inner[0] if inner else ""
        if not group and (cell := SIPAKMED_CELL.search(record.name)):
            group = f"{label}/{cell[1]}"  # The numbers start again in each class.
            found.grouped_by = "the source image that starts each cell's name"
        found.records.append(record._replace(label=label.strip(), group=group, split=split))
    return found


def _drop_wrappers(places: list[Folders]) -> list[Folders]:
    """Drop the inner folder of a lone ``a/a`` or ``a/images``."""
    children: dict[Folders, set[Folders]] = {}
    for place in places:
        for depth in range(len(place) + 1):
            children.setdefault(place[:depth], set()).add(place[depth : depth + 1])

    def is_wrapper(place: Folders, depth: int) -> bool:
        name, is_alone = place[depth].casefold(), len(children[place[:depth]]) == 1
        return depth > 0 and is_alone and name in {place[depth - 1].casefold(), *CONTAINERS}

    return [tuple(n for d, n in enumerate(place) if not is_wrapper(place, d)) for place in places]


def _drop_shared(places: list[Folders]) -> list[Folders]:
    """Drop the folders that lie around all the classes."""
    while all(len(place) > 1 and place[0] == places[0][0] for place in places):
        places = [place[1:] for place in places]
    return places


def _take_splits(places: list[Folders], root: Path) -> tuple[list[str], list[Folders]]:
    """Find split folders at any one depth, and take them out of each path."""
    for depth in range(max(map(len, places))):
        names = ["".join(place[depth : depth + 1]) for place in places]
        splits = [split_named(name) for name in names]
        if all(splits):
            return splits, [place[:depth] + place[depth + 1 :] for place in places]
        if any(splits):
            others = {
                "/".join(p[: depth + 1]) or "."
                for p, s in zip(places, splits, strict=True)
                if not s
            }
            raise JaxmedError(
                f"{root} has split folders ({listing(sorted({*filter(split_named, names)}))}),"
                f" and images outside them in {listing(sorted(others), 3)}: move those"
            )
    return [""] * len(places), places
