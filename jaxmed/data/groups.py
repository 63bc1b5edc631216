"""Which images are of one patient."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Int

from jaxmed.data.classes import fold_text
from jaxmed.data.duplicates import connect, first_alike
from jaxmed.data.options import Options
from jaxmed.data.record import Listing, Record
from jaxmed.errors import JaxmedError, listing

FOLDERS, HEADERS = "the folders inside each class", "the patient identifiers in the files' headers"
NUMBERED = re.compile(r"(p|pt|pat|patient|case|subject|sub|id)[\W_]*\d+")
FEWEST_RECURRING_PATIENTS = 10  # So many folders in every class are not views or stains.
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
    pairs = list(zip(found.records, groups, strict=True))
    if missed := [record.name for record, group in pairs if not group]:
        raise JaxmedError(f"the group pattern {pattern} does not match {listing(missed, 3)}")
    found.records = [record._replace(group=group) for record, group in pairs]
    found.grouped_by = f"the pattern {pattern}"


def settle_groups(found: Listing, options: Options) -> str:
    """Leave each record with one group and no identifier. Say why, if they cannot be patients.

    Headers join the groups that the source gives, and all then become serial numbers.
    """
    records = found.records
    groups, patients = [r.group for r in records], [r.patient for r in records]
    fault = _check_folders(records) if found.grouped_by == FOLDERS else ""
    if options.split_by_image:
        groups, found.grouped_by, fault = [""] * len(records), "", ""
    elif len({*patients} - {""}) > 1 or (any(patients) and not any(groups)):
        if (fault and all(patients)) or len({*groups}) == 1:
            groups, found.grouped_by, fault = [""] * len(records), "", ""
        numbers = link_groups([*map(fold_text, groups)], patients)
        known = np.array([any(names) for names in zip(groups, patients, strict=True)])
        serials = np.searchsorted(np.unique(numbers[known]), numbers) + 1
        groups = np.where(known, serials.astype(str), "").tolist()
        found.grouped_by = " and ".join(filter(None, [found.grouped_by, HEADERS]))
    elif not any(groups):
        found.grouped_by = ""
    found.records = [r._replace(group=g, patient="") for r, g in zip(records, groups, strict=True)]
    if not fault and len({*map(fold_text, groups)} - {""}) == 1:
        return f"by {found.grouped_by}, all the images are of one patient: {ADVICE}"
    return fault


def name_patients(found: Listing, pattern: str | None = None) -> list[str]:
    """Return a patient for each image that has no label: by pattern, source, header or folder."""
    if pattern:
        group_by_pattern(found, pattern)
    if len({record.patient for record in found.records}) == 1:  # Perhaps just "Anonymous".
        folders = {Path(str(record.path)).parent for record in found.records}
        if len(folders) > 1 and found.records[0].patient and not found.records[0].group:
            raise JaxmedError(
                f"the images in {len(folders)} folders have one PatientID, which may be a"
                " placeholder: name the patients with --group-pattern or a manifest"
            )
    settle_groups(found, Options())
    if any(record.group for record in found.records):
        if missing := [record.name for record in found.records if not record.group]:
            raise JaxmedError(f"only some images have a patient; not {listing(missing, 3)}")
        spellings: dict[str, str] = {}
        return [spellings.setdefault(fold_text(r.group), r.group) for r in found.records]
    if not all(isinstance(record.path, Path) for record in found.records):
        raise JaxmedError("these images have no patients to pool by")
    found.grouped_by = "the folder that holds each image"
    return [str(Path(str(record.path)).parent) for record in found.records]


def link_groups(*keys: Sequence[object]) -> Int[np.ndarray, " image"]:
    """Number the groups: two images are in one if they share a key of any kind, or by a chain."""
    images = np.arange(len(keys[0]))
    links = [np.stack([images, first_alike(kind)], axis=1) for kind in keys]
    return connect(len(images), np.concatenate(links))


def _check_folders(records: Sequence[Record]) -> str:
    inside = [record for record in records if record.group]
    if inside and (outside := next((r for r in records if not r.group), None)):
        return (
            f"some images are in patient folders ({inside[0].name}) and some not ({outside.name})"
        )
    classes = len({record.label for record in records})
    homes = Counter(name for name, _ in {(fold_text(r.group), r.label) for r in inside})
    recurring = {name for name, count in homes.items() if count == classes > 1}
    share = sum(fold_text(record.group) in recurring for record in inside) / len(records)
    if len(recurring) >= FEWEST_RECURRING_PATIENTS or all(map(NUMBERED.fullmatch, recurring)):
        return ""
    if share < 1 / 3:  # A few patients do have images in every class.
        return ""
    names = listing(sorted(recurring))
    return f"folders that recur in every class ({names}) are not patients: {ADVICE}"
