"""Labelled images, and the files or folders that list them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from jaxmed.data.folders import find_images, read_class_folders
from jaxmed.data.images import digest_images
from jaxmed.data.manifest import MANIFEST_SUFFIXES, read_manifest
from jaxmed.data.record import Record
from jaxmed.errors import JaxmedError
from jaxmed.progress import SILENT, Progress


@dataclass(frozen=True)
class Dataset:
    """Images that have all been read once. ``labels`` are positions in ``classes``."""

    records: Sequence[Record]
    digests: Sequence[str]
    classes: tuple[str, ...]
    labels: np.ndarray

    def __len__(self) -> int:
        return len(self.records)

    @property
    def has_patients(self) -> bool:
        return bool(self.records[0].group)


def read_dataset(path: str | Path, progress: Progress = SILENT) -> Dataset:
    """Read class folders or a manifest. Labels that differ only in letter case are one class."""
    path = _existing(path)
    if path.is_dir():
        records = read_class_folders(path)
    elif path.suffix.lower() in MANIFEST_SUFFIXES:
        records = read_manifest(path)
    else:
        raise JaxmedError(f"{path} is neither a folder of class folders nor a CSV manifest")

    spellings: dict[str, str] = {}
    for label, _ in Counter(record.label for record in records).most_common():
        spellings.setdefault(label.casefold(), label)
    if len(spellings) < 2:
        raise JaxmedError(
            f"{path} has only one class, {records[0].label!r}: at least two are needed"
        )
    positions = {label: position for position, label in enumerate(sorted(spellings))}
    return Dataset(
        records=records,
        digests=digest_images([record.path for record in records], progress),
        classes=tuple(spellings[label] for label in positions),
        labels=np.array([positions[record.label.casefold()] for record in records], np.int32),
    )


def list_images(path: str | Path) -> list[Path]:
    """Return the images that a file, a folder or a manifest stands for. No labels are needed."""
    path = _existing(path)
    if path.is_dir():
        return find_images(path)
    if path.suffix.lower() in MANIFEST_SUFFIXES:
        return [record.path for record in read_manifest(path, labelled=False)]
    return [path]


def _existing(path: str | Path) -> Path:
    path = Path(path).expanduser()
    if not path.exists():
        raise JaxmedError(f"{path} does not exist")
    return path
