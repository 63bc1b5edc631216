"""Where a folder's labels come from: its own folders, or a sheet that is named or lies in it."""

import re
from dataclasses import replace
from pathlib import Path
from shlex import quote

from jaxmed.data.options import Options
from jaxmed.data.record import Listing
from jaxmed.data.sources.classes import label_key
from jaxmed.data.sources.export import UnrelatedSheetError, join_sheet
from jaxmed.data.sources.files import SHEET, skip_nested_copies
from jaxmed.data.sources.folders import read_layout
from jaxmed.data.sources.headings import field_named
from jaxmed.data.sources.identifiers import FEWEST_SUBJECTS
from jaxmed.data.sources.split_folders import is_split, split_by_folders, split_mentioned
from jaxmed.data.sources.subjects import FEWEST_WORDS, could_be_subject
from jaxmed.data.sources.table import read_table
from jaxmed.data.sources.weighing import Reading, choose, determines, same_partition
from jaxmed.errors import JaxmedError

MOST_SHEETS = 20  # More than this are a sheet for each image or patient, not for the study.
GUESSES = re.compile(r"(?i)submission|prediction")  # Such a sheet holds no true labels.
RESULT = re.compile(r"(.+)/(run|evaluation)\.json")  # The sheets beside it are jaxmed's own.


def label_from_sheet(images: Listing, folder: Path, sheet: Path, options: Options) -> Listing:
    """Join the sheet that the user has named."""
    table = read_table(sheet, options)
    found = join_sheet(images, folder, table, options)
    if not any(record.label for record in found.records):
        raise table.lacks("labels", "label")
    found.skipped = [o for o in found.skipped if o.reason != SHEET or folder / o.name != sheet]
    return _with_patients(found, images, folder, options)


def label_folder(images: Listing, folder: Path, options: Options) -> Listing:
    """Weigh the class folders against the sheets that lie among them.

    A sheet that agrees with the folders is no rival to them, and gives the patients if it has any.
    """
    skip_nested_copies(images)
    sheets, faulty, unread = _join_sheets(images, folder, options)
    faults = [*faulty.values()]
    offers = [_weigh(name, sheet, images, folder) for name, sheet in sheets.items()]
    offers = _unite([offer for offer in offers if offer.weight], images)

    def take(readings: list[Reading[Listing]]) -> Listing:
        found = _choose(readings)
        _check_main_sheet(found, images, sheets, faulty)
        return _with_patients(found, images, folder, options)

    try:
        layout = read_layout(images, folder, options.class_level)
    except JaxmedError as error:
        if offers:
            return take(offers)
        raise JaxmedError(". ".join([str(error), *faults, *unread][:2])) from error
    if options.columns and not (sheets or faults):
        raise JaxmedError(f"{folder} is a folder and has no columns: name its sheet with --labels")

    labels = _labels(layout)
    classes = len({*labels.values()})
    if not options.class_level:
        is_overruled = options.label_column or classes < 2
        if better := [o for o in offers if is_overruled or _are_no_classes(labels, o.answer)]:
            return take(better)
        if doubts := (faults if not offers else []) + (unread if classes < 2 else []):
            raise JaxmedError(f"{doubts[0]}. To use only the folders, give --class-level 1")
        if rivals := [offer for offer in offers if _contradicts(offer.answer, labels)]:
            evidence = f"{classes} classes in {len(labels)} images"
            own = Reading("the folders", evidence, "--class-level 1", 1, layout)
            layout = _choose([own, *rivals])
    layout.readings += [f"{doubt}." for doubt in faults + unread]
    _add_patients(layout, sheets)
    _add_split(layout, sheets)
    return layout


def _join_sheets(
    images: Listing, folder: Path, options: Options
) -> tuple[dict[str, Listing], dict[str, str], list[str]]:
    """Join each sheet in the folder to the images.

    Returns:
        The sheets that describe them, by name; the faults of those that seem to; and why any
        others cannot be read at all.
    """
    sheets, faults, unread = {}, {}, []
    for name in _sheets(images):
        try:
            table = read_table(folder / name, options)
        except JaxmedError as error:  # It may be a README, or a table of something else.
            unread.append(f"A sheet is passed over, since {error}")
            continue
        fields = {*map(field_named, table.columns)}
        try:
            sheets[name] = join_sheet(images, folder, table, options)
        except UnrelatedSheetError:
            continue
        except JaxmedError as error:
            if fields & {"label", "group"}:
                option = f"--labels {quote(str(folder / name))}"
                faults[name] = f"A sheet describes these images, but with {option}, {error}"
    return sheets, faults, unread


def _sheets(images: Listing) -> list[str]:
    """Return the sheets that lie highest in the folder."""
    names = [name for name, reason in images.skipped if reason == SHEET]
    results = {match[1] for name, _ in images.skipped if (match := RESULT.fullmatch(name))}
    places = [(name, *name.rpartition("/")[::2]) for name in names]
    names = [n for n, home, file in places if not (GUESSES.search(file) or home in results)]
    depths = [name.count("/") for name in names]
    top = [name for name, depth in zip(names, depths, strict=True) if depth <= min(depths) + 1]
    return top if len(top) <= MOST_SHEETS else [n for n in top if "/" not in n][:MOST_SHEETS]


def _labels(found: Listing) -> dict[str, str]:
    keys = {label: label_key(label) for label in {record.label for record in found.records}}
    return {record.name: keys[record.label] for record in found.records if record.label}


def _weigh(name: str, sheet: Listing, images: Listing, folder: Path) -> Reading[Listing]:
    """A sheet weighs as much as the share of the images that it labels."""
    labels = _labels(sheet)
    sheet.skipped = [omission for omission in sheet.skipped if omission.name != name]
    evidence = f"{len({*labels.values()})} classes in {len(labels)} images"
    option = f"--labels {quote(str(folder / name))}"
    return Reading(name, evidence, option, len(labels) / len(images.records), sheet)


def _unite(offers: list[Reading[Listing]], images: Listing) -> list[Reading[Listing]]:
    """Make one offer of sheets that each label other images, with the classes of the largest."""
    if len(offers) < 2:
        return offers
    offers = sorted(offers, key=lambda offer: -offer.weight)
    labels = [_labels(offer.answer) for offer in offers]
    names, classes = {name for own in labels for name in own}, {*labels[0].values()}
    are_alike = len({(bool(o.answer.grouped_by), o.answer.unit) for o in offers}) == 1
    are_alike &= all({*own.values()} <= classes for own in labels)
    if not are_alike or len(names) < sum(map(len, labels)):
        return offers
    source = " and ".join(offer.source for offer in offers)
    parts = {o.source: split_mentioned(o.source.rpartition("/")[2]) for o in offers}
    if not (all(parts.values()) and is_split(parts.values())):
        parts = dict.fromkeys(parts, "")
    found = Listing(unreadable=images.unreadable)
    for offer in offers:
        records = [
            r._replace(line=f"{r.line} of {offer.source}", split=r.split or parts[offer.source])
            for r in offer.answer.records
            if r.label
        ]
        found.extend(replace(offer.answer, records=records, unreadable=[]))
    if len({bool(record.split) for record in found.records}) > 1:
        return offers
    # Each sheet has listed the images of the others as skipped.
    omissions = {o.name: o for o in reversed(found.skipped) if o.name not in names}
    found.skipped = [o for name, o in omissions.items() if name not in parts][::-1]
    found.readings = [*dict.fromkeys(found.readings)]
    evidence = f"{len(classes)} classes in {len(names)} images"
    return [Reading(source, evidence, offers[0].option, len(names) / len(images.records), found)]


def _check_main_sheet(
    found: Listing, images: Listing, sheets: dict[str, Listing], faults: dict[str, str]
) -> None:
    """Refuse to label a few images by a lesser sheet, only because the main one is in doubt."""
    if 2 * len(labels := _labels(found)) >= len(images.records):
        return
    for name, fault in faults.items():
        if split_mentioned(name) in ("", "train"):
            raise JaxmedError(fault)
    for name, sheet in sheets.items():
        is_apart = not any(record.label or record.name in labels for record in sheet.records)
        if is_apart and split_mentioned(name) == "train":
            raise JaxmedError(f"{name} has no column of labels: name it with --label-column")


def _choose(readings: list[Reading[Listing]]) -> Listing:
    found, why = choose(
        "the classes come from", readings, lambda one, other: _labels(one) == _labels(other)
    )
    found.readings.insert(0, why)
    return found


def _contradicts(sheet: Listing, labels: dict[str, str]) -> bool:
    """Say whether a sheet does more than rename, divide or merge a few class folders."""
    pairs = {(own, labels[name]) for name, own in _labels(sheet).items()}
    theirs, ours = zip(*pairs, strict=True)
    if {*theirs} <= {*labels.values()} and len({*theirs}) == len({*ours}):
        return theirs != ours
    is_merged = determines(ours, theirs) and len({*ours}) < FEWEST_WORDS
    return not (is_merged or determines(theirs, ours))


def _are_no_classes(labels: dict[str, str], sheet: Listing) -> bool:
    """Say whether the folders are a sheet's groups or split, or many numbered ones a class."""
    folders = [labels[record.name] for record in sheet.records]
    split_by_folders(parted := replace(sheet, readings=[]))
    splits = [record.split for record in parted.records]
    if any(all(parts) and same_partition(parts, folders) for parts in (sheet.groups, splits)):
        return True
    names, classes = {*folders}, {record.label for record in sheet.records}
    are_numbered = all(could_be_subject(name) and re.search(r"\d", name) for name in names)
    return are_numbered and len(names) >= max(FEWEST_SUBJECTS, 3 * len({*map(label_key, classes)}))


def _with_patients(found: Listing, images: Listing, folder: Path, options: Options) -> Listing:
    """If the sheet with the labels has no groups, look for them in the sheets that are not used."""
    if not (options.sets_groups or any(found.groups)):
        others = replace(images, skipped=found.skipped)
        _add_patients(found, _join_sheets(others, folder, Options())[0])
    return found


def _add_split(layout: Listing, sheets: dict[str, Listing]) -> None:
    """Take the split or the folds from a sheet that has them for all, if the folders have none."""
    for name, sheet in sheets.items():
        rows = {record.name: record for record in sheet.records if record.split or record.fold}
        is_one_split = len(rows) == len(sheet.records)  # Some have a row for each image and fold.
        if is_one_split and all(
            record.name in rows and not record.split for record in layout.records
        ):
            layout.records = [
                r._replace(split=rows[r.name].split, fold=rows[r.name].fold) for r in layout.records
            ]
            layout.readings.append(f"The split comes from {name}.")
            layout.skipped = [omission for omission in layout.skipped if omission.name != name]
            return


def _add_patients(layout: Listing, sheets: dict[str, Listing]) -> None:
    """Take the groups from the sheets, if between them they have a group for most images."""
    givers = {name: sheet for name, sheet in sheets.items() if any(sheet.groups)}
    units = {sheet.unit for sheet in givers.values()}
    givers = {
        n: s
        for n, s in givers.items()
        if s.unit == ("patient" if "patient" in units else min(units))
    }
    rows = {record.name: record for sheet in givers.values() for record in sheet.records}
    if len(rows) < len(layout.records) / 2:
        return
    first = next(iter(givers.values()))
    groups = [rows.get(record.name, record).group for record in layout.records]
    layout.regroup(groups, first.grouped_by, first.unit)
    layout.readings.append(f"The groups of {len(rows)} images are in {' and '.join(givers)}.")
    layout.skipped = [omission for omission in layout.skipped if omission.name not in givers]
