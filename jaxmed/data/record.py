"""What a source says of its images, before any is decoded."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import compress
from operator import not_
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np
from PIL import Image

from jaxmed.data.formats.pixels import DecodedImage
from jaxmed.errors import listing


class Stored(ABC):
    """An image inside a container that may hold more. ``str`` of it says where it is."""

    format: ClassVar[str]

    @abstractmethod
    def decode(self) -> DecodedImage:
        """Return an 8-bit picture, or a deeper image in its own units. Any thread may call this."""


@dataclass(frozen=True)
class NoImage(Stored):
    """Keeps the place of a file that a prediction was asked for, such as a dose report."""

    file: Path
    reason: str

    def __str__(self) -> str:
        return str(self.file)

    def decode(self) -> Image.Image:
        raise ValueError(self.reason)


Source = Path | np.ndarray | Image.Image | Stored


class Record(NamedTuple):
    """One image. What its source leaves out is empty.

    Attributes:
        name: What the source calls it: usually a relative path.
        split: ``train``, ``validation`` or ``test``.
        patient: The identifier in the file's header. The records of a ``Dataset`` have none.
        strata: Its cells in the columns that ``Options.by`` names.
        line: Where its row is in the sheet, if it has one.
    """

    path: Source
    name: str
    label: str = ""
    group: str = ""
    fold: str = ""
    split: str = ""
    patient: str = ""
    strata: tuple[str, ...] = ()
    line: str = ""


class Omission(NamedTuple):
    name: str
    reason: str


@dataclass
class Listing:
    """A source's images, and an account of everything else in it.

    Attributes:
        grouped_by: Where the records' groups came from, as words for the user.
        unit: What one group is, such as "patient", "study" or "lesion".
        readings: A sentence for each choice that was made in reading the source.
        rows: How many rows its sheet has, if it has one.
    """

    records: list[Record] = field(default_factory=list)
    skipped: list[Omission] = field(default_factory=list)
    unreadable: list[Omission] = field(default_factory=list)
    grouped_by: str = ""
    unit: str = "patient"
    readings: list[str] = field(default_factory=list)
    rows: int = 0

    @property
    def groups(self) -> list[str]:
        return [record.group for record in self.records]

    def regroup(self, groups: Iterable[str], grouped_by: str, unit: str = "patient") -> None:
        pairs = zip(self.records, groups, strict=True)
        self.records = [r if r.group == group else r._replace(group=group) for r, group in pairs]
        self.grouped_by, self.unit = grouped_by, unit

    def skip(self, reason: str, unwanted: Callable[[Record], object]) -> None:
        verdicts = [*map(unwanted, self.records)]
        self.skipped += [Omission(r.name, reason) for r in compress(self.records, verdicts)]
        self.records = [*compress(self.records, map(not_, verdicts))]

    def extend(self, other: "Listing") -> None:
        self.records += other.records
        self.skipped += other.skipped
        self.unreadable += other.unreadable
        self.readings += other.readings
        self.rows += other.rows
        if not self.grouped_by:
            self.grouped_by, self.unit = other.grouped_by, other.unit


def by_reason(omissions: Iterable[Omission]) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for name, reason in omissions:
        names.setdefault(reason, []).append(name)
    return names


def describe_skipped(skipped: Iterable[Omission]) -> list[str]:
    """Return a line for each reason, with its count and the first few names."""
    groups = by_reason(skipped).items()
    return [f"Skipped {len(names)}, {reason}: {listing(names, 3)}" for reason, names in groups]


def cause(error: Exception) -> str:
    """Say briefly why a file could not be read."""
    text = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return " ".join(text.split())[:160]
