"""Labelled images from any source, each decoded once and compared with the rest."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from jaxtyping import Int

from jaxmed.data.audit.duplicates import find_copies, first_alike
from jaxmed.data.audit.survey import Facts, describe_unreadable, survey
from jaxmed.data.cases import Case
from jaxmed.data.images import Verified
from jaxmed.data.options import Options
from jaxmed.data.record import Listing, Omission, Record, describe_skipped
from jaxmed.data.sources import Data, describe, list_labelled
from jaxmed.data.sources.classes import class_order, settle_labels
from jaxmed.data.sources.given_labels import given_labels
from jaxmed.data.sources.groups import link_groups, settle_groups
from jaxmed.data.sources.repeats import count_once
from jaxmed.errors import JaxmedError
from jaxmed.options import check_keywords
from jaxmed.progress import SILENT, Progress


@dataclass(frozen=True)
class Dataset:
    """Labelled cases, a row for each, whose images can all be read.

    No image is held in memory, unless it was given there.

    Attributes:
        records: What the source says of each case, with its label as text.
        classes: The kinds of case that a split keeps in proportion. They are the distinct labels,
            unless a target has ``stratified`` the cases otherwise.
        labels: Each case's position in ``classes``.
        copies: A number for each image, which only its duplicates share.
        grouped_by: Where the patients came from, in words. Empty if there are none.
        columns: Each case's cell in the further columns of the sheet that were asked for.
        faults: Why it must not be trained or tested on. ``read_dataset`` returns none that has any.
        group_kind: What the source's groups are. See ``unit``.
        readings: A sentence for each choice that was made in reading the source, with its reason.
        rows: How many rows of a sheet were read, and how many of those are used and skipped.
        given_labels: The distinct labels as the numbers or booleans that they were given as, if so.
    """

    records: Sequence[Record]
    classes: tuple[str, ...]
    labels: Int[np.ndarray, " image"]
    copies: Int[np.ndarray, " image"]
    facts: Sequence[Facts] = ()
    grouped_by: str = ""
    skipped: Sequence[Omission] = ()
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    faults: Sequence[str] = ()
    group_kind: str = "patient"
    readings: Sequence[str] = ()
    rows: Mapping[str, int] | None = None
    given_labels: Sequence[Any] | None = None

    def __len__(self) -> int:
        return len(self.records)

    def cases(self, rows: Iterable[int]) -> list[Case]:
        """Return what a model reads of these rows. It includes no label."""
        return [Case((self.records[row].path,), self.digests[row]) for row in rows]

    def stratified(self, strata: Iterable[str]) -> "Dataset":
        """Return the same cases, to be split in proportion to these names, one for each case."""
        classes, labels = _number([*map(str, strata)])
        return replace(self, classes=classes, labels=labels)

    @functools.cached_property
    def digests(self) -> list[str]:
        return [facts.digest for facts in self.facts]

    @functools.cached_property
    def unit(self) -> str:
        """The word for what is kept together, as in "split by patient".

        It is "patient" only where the source says so. Otherwise it is "study", "lesion", "slide"
        or the like, or just "group". It is "image" if there are no groups, or if each has one
        image and nothing says that they are patients.
        """
        groups = [record.group for record in self.records if record.group]
        are_shared = len({*groups}) < len(groups)
        are_patients = bool(groups) and self.group_kind == "patient"
        return self.group_kind if are_shared or are_patients else "image"

    @property
    def units(self) -> str:
        """The plural of ``unit``."""
        return {"study": "studies", "series": "series"}.get(self.unit, f"{self.unit}s")

    @property
    def has_patients(self) -> bool:
        """Whether the source groups its images at all. ``unit`` says by what."""
        return self.unit != "image"

    @functools.cached_property
    def groups(self) -> Int[np.ndarray, " image"]:
        """A number for each image, shared by all that a patient or a duplicate links to it."""
        return link_groups(self.patients.tolist(), self.copies.tolist())

    @functools.cached_property
    def patients(self) -> Int[np.ndarray, " image"]:
        """A number for each image that its patient shares. An image without one stands alone."""
        return first_alike([record.group for record in self.records])

    @functools.cached_property
    def duplicates(self) -> list[list[int]]:
        """The positions of each set of copies."""
        sets: dict[int, list[int]] = {}
        for image in np.flatnonzero(np.bincount(self.copies)[self.copies] > 1):
            sets.setdefault(self.copies[image], []).append(int(image))
        return list(sets.values())

    @property
    def conflicts(self) -> list[list[int]]:
        """The sets of copies whose labels differ."""
        return [images for images in self.duplicates if np.ptp(self.labels[images])]


def read_dataset(data: Data, progress: Progress = SILENT, **options: Any) -> Dataset:
    """Read labelled images, or say what is wrong with them. The keywords are ``Options``."""
    dataset = examine_dataset(data, progress, **options)
    if dataset.faults:
        raise JaxmedError(dataset.faults[0])
    return dataset


def examine_dataset(data: Data, progress: Progress = SILENT, **options: Any) -> Dataset:
    """Like ``read_dataset``, but list the faults that leave something to look at."""
    check_keywords(options, Options)
    asked = Options(**options)
    found = list_labelled(data, asked)
    settle_labels(found, asked.rename or {})
    count_once(found)
    facts = survey(found, progress)
    unreadable = describe_unreadable(found)
    facts = _skip_blank_slices(found, facts)
    if not found.records:
        reasons = "; ".join(describe_skipped(found.skipped))
        raise JaxmedError(unreadable or f"{describe(data)} has no usable images. {reasons}")
    faults = [unreadable, settle_groups(found, asked)]
    classes, labels = _number([record.label for record in found.records])
    sources = [record.path for record in found.records]
    used = len({record.line for record in found.records})
    rows = {"read": found.rows, "used": used, "skipped": found.rows - used}
    return Dataset(
        records=[
            record._replace(path=Verified(record.path, one.checksum))
            for record, one in zip(found.records, facts, strict=True)
        ],
        classes=classes,
        labels=labels,
        copies=find_copies(sources, [f.digest for f in facts], [f.thumbnail for f in facts]),
        facts=facts,
        grouped_by=found.grouped_by,
        skipped=found.skipped,
        columns={
            heading: [record.strata[position] for record in found.records]
            for position, heading in enumerate(asked.strata)
        },
        faults=[fault for fault in faults if fault],
        group_kind=found.unit,
        readings=found.readings,
        rows=rows if found.rows else None,
        given_labels=given_labels(data, asked.labels, classes),
    )


def _number(names: Sequence[str]) -> tuple[tuple[str, ...], Int[np.ndarray, " image"]]:
    """Return the distinct names in order, and each name's position among them."""
    distinct = tuple(sorted({*names}, key=class_order))
    positions = {name: position for position, name in enumerate(distinct)}
    return distinct, np.array([positions[name] for name in names], np.int32)


def _skip_blank_slices(found: Listing, facts: list[Facts]) -> list[Facts]:
    """They teach nothing, and as duplicates they would chain every patient who has one."""
    names = {record.name for record, one in zip(found.records, facts, strict=True) if one.is_blank}
    found.skip("a blank slice", lambda record: record.name in names)
    return [one for one in facts if not one.is_blank]
