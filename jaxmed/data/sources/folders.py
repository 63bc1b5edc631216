"""What the folders around an image say of it: its split, its class and its patient."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from jaxmed.data.record import Listing
from jaxmed.data.sources import identifiers as words
from jaxmed.data.sources.groups import FOLDERS
from jaxmed.data.sources.headings import split_named
from jaxmed.data.sources.split_folders import is_split, split_mentioned
from jaxmed.data.sources.subjects import FEWEST_WORDS, is_count
from jaxmed.data.sources.weighing import DECISIVE, Reading, choose
from jaxmed.errors import JaxmedError, listing

Folders = tuple[str, ...]

CONTAINERS = frozenset({"images", "image", "img", "imgs", "cropped"})
SIPAKMED_CELL = re.compile(r"(?:^|/)CROPPED/(\d+)_\d+\.\w+$")
PORTION = re.compile(rf".*(({words.PORTION})[\W_]?(\d+|[a-z])|(set|vol|zip)[\W_]?\d+)(\W.*)?")
SETTING = re.compile(
    rf"{words.VIEW}|t[12]\w?\w?|\d+x|({words.INDEX}|{words.SOURCE}|study|series).?(\d+|[a-z])"
)
DIAGNOSIS = re.compile(
    r"benign|malignant|normal|healthy|positive|negative|tumou?r|cancer|^(yes|no)$"
)
SHEET_ADVICE = "if a sheet has the labels, name it with --labels"


def read_layout(images: Listing, root: Path, class_level: int | None = None) -> Listing:
    """Give each image its split, and unless the files hold their own, its class and patient.

    Args:
        class_level: Which level holds the classes, from 1. Split folders and folders that wrap
            everything are not counted. Without it, the levels are weighed.
    """
    found = replace(images, records=[], readings=[*images.readings])
    places = [tuple(record.name.split("/")[:-1]) for record in images.records]
    distinct = list(dict.fromkeys(places))
    splits, rests = _take_splits(_drop_wrappers(distinct), root, lenient=bool(class_level))
    meanings = dict(zip(distinct, zip(splits, _drop_shared(rests), strict=True), strict=True))
    pairs = [(r, *meanings[place]) for r, place in zip(images.records, places, strict=True)]
    if all(record.label for record in images.records):
        found.records = [record._replace(split=split) for record, split, _ in pairs]
        found.readings.append("The labels come from the files themselves.")
        return found
    if loose := [record.name for record, _, rest in pairs if len(rest) < (class_level or 1)]:
        is_test = {split for _, split, rest in pairs if not rest} == {"test"}
        raise JaxmedError(
            f"{root} has images outside any class folder ({listing(loose, 3)}): {SHEET_ADVICE}"
            + ", or if the test images have none, give the training folder as DATA" * is_test
        )
    if class_level:
        level, why = (
            class_level - 1,
            f"The labels come from level {class_level} of the folders, as asked.",
        )
    else:
        level, why = _choose_level([rest for *_, rest in pairs], root)
    found.readings.append(why)
    above = [at for at in range(level) if not _are_portions({rest[at] for *_, rest in pairs})]
    rests = [*{rest for *_, rest in pairs}]
    above = [at for at in above if not _are_subtypes(rests, at + 1)]
    below = level + 1 + _are_subtypes(rests, level + 1)
    found.grouped_by = FOLDERS
    for record, split, rest in pairs:
        label = rest[level].strip()
        group = rest[above[0]] if above else "".join(rest[below : below + 1])
        if not group and "CROPPED" in record.name and (cell := SIPAKMED_CELL.search(record.name)):
            group = f"{label}/{cell[1]}"  # The numbers start again in each class.
            found.grouped_by, found.unit = "the source image that starts each cell's name", "group"
        found.records.append(record._replace(label=label, group=group, split=split))
    return found


def _choose_level(places: Sequence[Folders], root: Path) -> tuple[int, str]:
    """The classes are the top level, unless a lower one that recurs looks more like classes."""
    readings: list[Reading[int]] = []
    counts = Counter(places)
    for level in range(min(map(len, counts))):
        sizes = Counter[str]()
        for place, count in counts.items():
            sizes[place[level]] += count
        weight = _class_likeness({*sizes}, above=len({place[:level] for place in counts}))
        recurs = len({place[: level + 1] for place in counts}) > 1.3 * len(sizes)
        is_rival = recurs or _are_subtypes([*counts], level) or not any(r.weight for r in readings)
        if level and not (len(sizes) > 1 and is_rival):
            continue
        evidence = f"{len(sizes)} classes: " + listing(
            (f"{n} of {name!r}" for name, n in sizes.items()), 3
        )
        source = f"level {level + 1} of the folders" if level else "the folders"
        readings.append(Reading(source, evidence, f"--class-level {level + 1}", weight, level))
    if not any(reading.weight for reading in readings):
        names = sorted({place[0] for place in counts})
        kind = "parts of a download" if _are_portions({*names}) else "patients"
        raise JaxmedError(
            f"the folders in {root} ({listing(names, 3)}) look like {kind}, not classes:"
            f" {SHEET_ADVICE}, or if they are the classes, give --class-level 1"
        )
    return choose("the labels come from", readings)


def _class_likeness(names: set[str], above: int) -> float:
    """Weigh a level's names as classes. Zero means that only a user may say that they are.

    Args:
        above: How many folders hold this level. It is 1 for the top level.
    """
    is_top, are_many = above == 1, len(names) >= FEWEST_WORDS
    are_numbered = all(any(map(str.isdigit, name)) for name in names)
    are_named = all(words.numbered_patient(name)[0] for name in names)
    are_long = all(re.search(r"\d{3}", name) for name in names)
    are_serials = are_long and are_many and all(map(str.isdigit, names)) and not is_count(names)
    if _are_portions(names) or (are_named and len(names) >= words.FEWEST_SUBJECTS) or are_serials:
        return 0
    if all(SETTING.fullmatch(name.casefold()) for name in names):
        return is_top / DECISIVE
    if any(DIAGNOSIS.search(name.casefold()) for name in names) and not (are_named or are_long):
        return DECISIVE
    if names == {"0", "1"} and above >= words.FEWEST_SUBJECTS:
        return DECISIVE
    if are_named or are_long or (are_many and (are_numbered or not is_top)):
        return 1 / DECISIVE if is_top else 1 / DECISIVE**2
    return 1 if is_top or not are_numbered or above >= words.FEWEST_SUBJECTS else 1 / DECISIVE


def _are_subtypes(places: Sequence[Folders], level: int) -> bool:
    """Say whether a level's few folders are named after those above, as ``lung/lung_scc`` is."""
    pairs = {place[level - 1 : level + 1] for place in places}
    if not level or len(pairs) >= FEWEST_WORDS or any(len(pair) < 2 for pair in pairs):
        return False
    return all(
        _words(parent) & _words(name) and not re.search(r"\d", name) for parent, name in pairs
    )


def _words(name: str) -> set[str]:
    return {*re.findall(r"[^\W\d_]{3,}", name.casefold())}


def _are_portions(names: set[str]) -> bool:
    return len(names) > 1 and all(PORTION.fullmatch(name.casefold()) for name in names)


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


def _take_splits(
    places: list[Folders], root: Path, *, lenient: bool
) -> tuple[list[str], list[Folders]]:
    """Find split folders at any one depth, and take them out of each path.

    A lone ``valid`` among other names is a class, unless it holds folders of those names.
    """
    for depth in range(max(map(len, places))):
        names = ["".join(place[depth : depth + 1]) for place in places]
        parts = {name: split_named(name) for name in {*names}}
        mentions = {name: split_mentioned(name) for name in parts}
        one_each = len({*mentions.values()} - {""}) == len(mentions)  # Not train_cats, train_dogs.
        if one_each and is_split(mentions.values()) and not all(parts.values()):
            parts = mentions
        splits = [parts[name] for name in names]
        if all(splits):
            return splits, [place[:depth] + place[depth + 1 :] for place in places]
        inside = {
            "".join(p[depth + 1 : depth + 2]) for p, s in zip(places, splits, strict=True) if s
        }
        is_class = {*parts.values()} == {"", "validation"} and not inside & (parts.keys() - {""})
        if any(splits) and not (is_class or lenient):
            others = {
                "/".join(p[: depth + 1]) or "."
                for p, s in zip(places, splits, strict=True)
                if not s
            }
            raise JaxmedError(
                f"{root} has split folders ({listing(sorted(filter(parts.get, parts)))}), and"
                f" images outside them in {listing(sorted(others), 3)}: move those, or if all are"
                " classes, give --class-level 1"
            )
    return [""] * len(places), places
