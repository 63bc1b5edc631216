"""Which images are of one patient."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Int
from PIL.Image import Image

from jaxmed.data.audit.duplicates import connect, first_alike
from jaxmed.data.options import Options
from jaxmed.data.record import Listing, Record
from jaxmed.data.sources.classes import fold_text
from jaxmed.data.sources.identifiers import (
    PATIENT,
    PERHAPS_PATIENT,
    identifiers,
    respell,
    without_views,
)
from jaxmed.data.sources.subjects import FEWEST_WORDS, could_be_subject, find_subjects
from jaxmed.data.sources.weighing import determines, same_partition
from jaxmed.errors import JaxmedError, listing

FOLDERS, HEADERS = "the patients' folders", "the patient identifiers in the files' headers"
STUDIES = "the files' headers, where the study stands in for a blank PatientID"
STUDY_UID = re.compile(r"[012](\.\d+){2,}")  # What stands in for a blank PatientID.
NUMBERED = re.compile(rf"({PATIENT}|{PERHAPS_PATIENT})[\W_]*\d+|\d{{3,}}")
MOST_SCANS = 8  # Of a typical patient.
ADVICE = "name the patients with --group-pattern or a manifest, or use --split-by-image"


def match_pattern(records: Sequence[Record], pattern: str) -> list[str]:
    """Return what a pattern's brackets, or all of it, find in each file name; or nothing.

    A pattern with a slash in it sees the folders too.
    """
    try:
        search = re.compile(pattern).search
    except re.error as error:
        raise JaxmedError(f"the group pattern is not a regular expression: {error}") from error
    names = (r.name if "/" in pattern else r.name.rpartition("/")[2] for r in records)
    return [
        "-".join(filter(None, match.groups() or [match[0]])) if match else ""
        for match in map(search, names)
    ]


def group_by_pattern(found: Listing, pattern: str) -> None:
    groups = match_pattern(found.records, pattern)
    pairs = zip(found.records, groups, strict=True)
    if missed := [record.name for record, group in pairs if not group]:
        raise JaxmedError(f"the group pattern {pattern} does not match {listing(missed, 3)}")
    found.regroup(groups, f"the pattern {pattern}")


def settle_groups(found: Listing, options: Options) -> str:
    """Leave each record with one group and no identifier. Say why, if they cannot be patients.

    The groups that the source gives are joined by those in the files' headers, and completed from
    the paths. If the headers had a say, all then become serial numbers.
    """
    headers = [record.patient for record in found.records]
    if any(headers):
        found.records = [record._replace(patient="") for record in found.records]
    if options.split_by_image:
        found.regroup([""] * len(headers), "")
        return ""
    is_asked = bool(options.group_pattern or options.group_column)
    _merge_spellings(found, keep_views=is_asked)
    if uses_headers := len({*headers} - {""}) > 1:
        _join_headers(found, headers)
    if not options.group_pattern:
        _complete_from_paths(found, is_asked=is_asked)
    if any(headers) and not any(found.groups):  # One identifier in all the files.
        found.regroup(headers, HEADERS)
        uses_headers = True
    fault = _check_folders(found) or ("" if is_asked or uses_headers else _check_column(found))
    if uses_headers:
        serials = {"": ""}
        numbered = [serials.setdefault(group, str(len(serials))) for group in found.groups]
        found.regroup(numbered, found.grouped_by, found.unit)
    if not any(found.groups):
        found.grouped_by = ""
    elif not fault and len({*found.groups} - {""}) == 1:
        return f"by {found.grouped_by}, all the images are of one {found.unit}: {ADVICE}"
    return fault


def name_patients(found: Listing, pattern: str | None = None) -> list[str]:
    """Return a patient for each image that has no label: by pattern, source, header or path."""
    folders = [str(Path(str(record.path)).parent) for record in found.records]
    if pattern:
        group_by_pattern(found, pattern)
    headers = {record.patient for record in found.records}
    if len(headers) == 1 < len({*folders}) and any(headers) and not found.records[0].group:
        raise JaxmedError(
            f"the images in {len({*folders})} folders have one PatientID, which may be a"
            " placeholder: name the patients with --group-pattern or a manifest"
        )
    is_stated = any(record.group or record.patient for record in found.records)
    settle_groups(found, Options(group_pattern=pattern))
    if is_stated or (all(found.groups) and not same_partition(found.groups, folders)):
        if missing := [record.name for record in found.records if not record.group]:
            raise JaxmedError(f"only some images have a patient; not {listing(missing, 3)}")
        return found.groups
    if not all(isinstance(record.path, Path) for record in found.records):
        raise JaxmedError("these images have no patients to pool by")
    found.grouped_by = "the folder that holds each image"
    return folders


def link_groups(*keys: Sequence[object]) -> Int[np.ndarray, " image"]:
    """Number the groups: two images are in one if they share a key of any kind, or by a chain."""
    images = np.arange(len(keys[0]))
    links = [np.stack([images, first_alike(kind)], axis=1) for kind in keys]
    return connect(len(images), np.concatenate(links))


def _merge_spellings(found: Listing, *, keep_views: bool) -> None:
    """Make one group of identifiers that differ only in how they were typed, or in the view."""
    written = found.groups
    groups = respell(written if keep_views else without_views(written))
    if (before := len({*map(fold_text, {*written})})) > (after := len({*groups})):
        found.readings.append(
            f"The {before} identifiers make {after} groups, since some differ only in leading"
            " zeros, in punctuation or in the view."
        )
    found.regroup(groups, found.grouped_by, found.unit)


def _join_headers(found: Listing, headers: Sequence[str]) -> None:
    """Join the groups by the headers, which take the place of groups that cannot be patients."""
    if len({*found.groups}) == 1 or (all(headers) and _check_folders(found)):
        found.regroup([""] * len(headers), "")
    origin, unit = (
        (STUDIES, "study") if any(map(STUDY_UID.fullmatch, headers)) else (HEADERS, "patient")
    )
    if all(found.groups) and (found.unit == "patient" or unit == "study"):
        unit = found.unit
    patients = without_views(headers)
    _join(found, identifiers(patients), origin, unit)
    if origin == HEADERS and (keys := _shared_parts(patients, [r.label for r in found.records])):
        _join(found, keys, "what those have in common", "group")


def _shared_parts(patients: Sequence[str], labels: Sequence[str]) -> list[str]:
    """Find the subject in identifiers such as ``X12-1`` and ``X12-2``, which count its scans.

    A site has many more identifiers, and patients of several classes.
    """
    classes = dict(zip(patients, labels, strict=True))
    are_serials = len({patient.rstrip("0123456789") for patient in classes}) == 1  # The usual case.
    if are_serials or not all(patients) or not all(labels):
        return []
    if not (subjects := find_subjects([*classes], [*classes.values()])) or not all(subjects.keys):
        return []
    count, pairs = len({*subjects.keys}), {*zip(subjects.keys, classes.values(), strict=True)}
    are_sets = max(FEWEST_WORDS, len(classes) / MOST_SCANS) <= count <= 0.75 * len(classes)
    if not are_sets or len(pairs) > 1.1 * count:
        return []
    keys = dict(zip(classes, subjects.keys, strict=True))
    return [keys[patient] for patient in patients]


def _complete_from_paths(found: Listing, *, is_asked: bool) -> None:
    """Use the subjects in the paths, where the groups are missing, doubtful or not patients."""
    groups, are_folders = found.groups, found.grouped_by == FOLDERS
    names = {*groups} - {""}
    are_shared = len(names) < sum(map(bool, groups))
    are_trusted = is_asked or (found.unit == "patient" and not are_folders)
    if (are_trusted and are_shared) or isinstance(found.records[0].path, np.ndarray | Image):
        return
    paths, labels = [r.name for r in found.records], [r.label for r in found.records]
    if not (subjects := find_subjects(paths, labels)):
        return
    keys = respell(subjects.keys)
    are_doubtful = are_folders and (_are_categories(names) or bool(_check_folders(found)))
    if not names or (are_doubtful and all(keys)):
        found.regroup(keys, subjects.origin, subjects.unit)
        return
    # A bare number in a name is weak evidence against groups that someone has made.
    is_surer = subjects.is_named or not are_shared or found.unit not in ("patient", "group")
    if is_surer and determines(groups, keys) and not determines(keys, groups):
        _join(found, keys, subjects.origin, subjects.unit)


def _join(found: Listing, keys: Sequence[str], origin: str, unit: str) -> None:
    """Unite the groups that share one of ``keys``. Each is then named after its first image."""
    groups = found.groups
    names = [key or (group and f"other {group}") for key, group in zip(keys, groups, strict=True)]
    joined = [names[first] for first in first_alike(link_groups(groups, keys).tolist())]
    found.regroup(joined, f"{found.grouped_by} and {origin}" if any(groups) else origin, unit)


def _are_categories(folders: set[str]) -> bool:
    """Say whether folders are more like subtypes, sites or views than like patients."""
    are_words = len(folders) < FEWEST_WORDS and not re.search(r"\d", "".join(folders))
    return are_words or not any(map(could_be_subject, folders))


def _check_column(found: Listing) -> str:
    """Say why a sheet's patients may be only scans, if they may."""
    groups, labels = found.groups, [record.label for record in found.records]
    if not (found.rows and found.unit == "patient" and (keys := _shared_parts(groups, labels))):
        return ""
    sets = defaultdict[str, set[str]](set)
    for key, group in zip(keys, groups, strict=True):
        sets[key].add(group)
    largest = max(sets.values(), key=len)
    return (
        f"by {found.grouped_by}, {listing(sorted(largest), 3)} are different patients, but they"
        " look like scans of one: give them one identifier, or if they are different people, name"
        " the column with --group-column"
    )


def _check_folders(found: Listing) -> str:
    """Say why the groups cannot be patients, if they are folders and cannot."""
    records = found.records
    inside = [record for record in records if record.group]
    if found.grouped_by != FOLDERS or not inside:
        return ""
    if outside := next((r for r in records if not r.group), None):
        return (
            f"some images are in patient folders ({inside[0].name}) and some not ({outside.name})"
        )
    classes = len({record.label for record in records})
    homes = Counter(name for name, _ in {(fold_text(r.group), r.label) for r in inside})
    recurring = {name for name, count in homes.items() if count == classes > 1}
    share = sum(fold_text(record.group) in recurring for record in inside) / len(records)
    if len(recurring) >= FEWEST_WORDS or all(map(NUMBERED.fullmatch, recurring)):
        return ""  # So many folders are not views or stains.
    if share < 1 / 3:  # A few patients do have images in every class.
        return ""
    names = listing(sorted(recurring))
    return (
        f"folders that recur in every class ({names}) are not patients: {ADVICE}; or if they are"
        " the classes, give --class-level 2"
    )
