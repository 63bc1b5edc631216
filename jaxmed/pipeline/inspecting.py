"""What ``fit`` reads from some data, and what is wrong with it."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from jaxmed.data import (
    Data,
    Dataset,
    Split,
    by_reason,
    describe_skipped,
    examine_dataset,
    find_shortcuts,
    split_dataset,
)
from jaxmed.errors import JaxmedError, listing
from jaxmed.progress import SILENT, Progress, as_progress


def inspect(
    data: Data, *, seed: int = 0, progress: Progress | bool = SILENT, **options: Any
) -> dict[str, Any]:
    """Describe labelled images without training on them. docs/data.md lists the keys.

    Args:
        seed: Fixes the split, as in ``fit``.
        options: How to read the data, as in ``fit``.
    """
    dataset = examine_dataset(data, as_progress(progress), **options)
    faults, warnings, parts = [*dataset.faults], [*_data_warnings(dataset)], None
    try:
        split = split_dataset(dataset, seed)
    except JaxmedError as error:
        faults.append(str(error))
    else:
        parts = {name: len(rows) for name, rows in split.parts.items()}
        warnings += _split_warnings(dataset, split)
    shortcuts = find_shortcuts(dataset)
    warnings += [
        f"The {fact} alone predicts the class, so a model may learn that in place of the disease."
        for fact, shortcut in shortcuts.items()
        if shortcut.predicts
    ]
    members = {name: dataset.labels == label for label, name in enumerate(dataset.classes)}
    sides = np.array([(facts.width, facts.height) for facts in dataset.facts])
    spread = np.percentile(sides, [0, 50, 100], axis=0, method="lower").T.tolist()

    def names(sets: list[list[int]]) -> list[list[str]]:
        return [[dataset.records[image].name for image in images] for images in sets]

    return {
        "images": len(dataset),
        "classes": {name: int(rows.sum()) for name, rows in members.items()},
        "groups": len(np.unique(dataset.groups)),
        "class_groups": {name: len(np.unique(dataset.groups[m])) for name, m in members.items()},
        "largest_group": int(np.bincount(dataset.groups).max()),
        "grouped_by": dataset.grouped_by or None,
        "unit": dataset.unit,
        "readings": [*dataset.readings],
        "rows": dataset.rows,
        "split_by": split_unit(dataset),
        "split": parts,
        "sizes": dict(zip(("width", "height"), spread, strict=True)),
        "formats": dict(Counter(facts.format for facts in dataset.facts).most_common()),
        "duplicates": _extra_copies(dataset),
        "duplicate_sets": names(dataset.duplicates),
        "conflicts": names(dataset.conflicts),
        "shortcuts": {fact: shortcut._asdict() for fact, shortcut in shortcuts.items()},
        "skipped": by_reason(dataset.skipped),
        "warnings": warnings,
        "faults": faults,
    }


def split_unit(dataset: Dataset) -> str:
    return "group" if dataset.has_patients else "image"


def announce(
    dataset: Dataset,
    split: Split,
    progress: Progress,
    folds: Mapping[str, Split] | None = None,
    inner_folds: str = "",
) -> None:
    """Say what a job has read, how it is split, and everything that was left aside.

    ``inner_folds`` are words to say in place of the sizes of the training and validation sets.
    """

    def size(rows: np.ndarray) -> str:
        groups = len(np.unique(split.groups[rows]))
        return f"{len(rows)} ({groups} groups)" if dataset.has_patients else str(len(rows))

    plain = f"{size(split.train)} for training, {size(split.validation)} for validation"
    parts = f"{inner_folds or plain}, {size(split.test)} for the test"
    if folds:
        parts = f"folds of {', '.join(size(fold.test) for fold in folds.values())}"
    progress.note(f"{len(dataset)} images in {len(dataset.classes)} classes: {parts}.")
    for line in dataset.readings:
        progress.note(line)
    if dataset.rows and dataset.rows["skipped"]:
        progress.note(
            "Of {read} rows, {used} are used and {skipped} skipped.".format(**dataset.rows)
        )
    if dataset.grouped_by:
        progress.note(f"The groups come from {dataset.grouped_by}.")
    if split.tested_on:
        progress.note(f"The test is on {split.tested_on}.")
    warnings = [*_data_warnings(dataset), *([] if folds else _split_warnings(dataset, split))]
    for name, fold in (folds or {}).items():
        warnings += [f"Fold {name}: {line}" for line in _split_warnings(dataset, fold)]
    if folds and any(record.split for record in dataset.records):
        warnings.append("The folds take the place of the given split.")
    for line in (*describe_skipped(dataset.skipped), *warnings):
        progress.note(line)


def missing_patients(dataset: Dataset) -> Iterator[str]:
    risk = "If a patient has several images, the test result will be too good."
    groups = [record.group for record in dataset.records if record.group]
    if not groups:
        yield f"No patients are given, so the data is split by image. {risk}"
    elif len({*groups}) == len(groups):
        yield (
            f"No two images share a patient by {dataset.grouped_by}, so this is just a split"
            f" by image. {risk}"
        )
    elif unknown := sum(not record.group for record in dataset.records):
        yield f"{unknown} images have no patient, and are split by image. {risk}"
    elif dataset.unit not in ("patient", "group"):
        yield (
            f"No patients are given, so the data is split by {dataset.unit}. If a patient has"
            f" several {dataset.units}, the test result will be too good."
        )


def _data_warnings(dataset: Dataset) -> Iterator[str]:
    yield from missing_patients(dataset)
    patients = np.bincount(dataset.groups[np.unique(dataset.patients)])
    if dataset.has_patients and patients.max() > 1:
        yield f"Duplicates join up to {patients.max()} {dataset.units} into one group."
    if copies := _extra_copies(dataset):
        yield f"{copies} images are duplicates. Each stays on the same side as its original."
    if conflicts := dataset.conflicts:
        sets = (" = ".join(dataset.records[i].name for i in images[:3]) for images in conflicts)
        yield f"{len(conflicts)} sets of duplicates have conflicting labels: {listing(sets, 3)}"


def _split_warnings(dataset: Dataset, split: Split) -> Iterator[str]:
    if untested := {*dataset.classes} - {dataset.classes[i] for i in dataset.labels[split.test]}:
        yield f"The test set has no {listing(sorted(untested))}, so that is not tested."
    if len(split.left_out):
        yield (
            f"{len(split.left_out)} images are left out, because the given split also holds out"
            " their patient or a duplicate. The test set is as given."
        )


def _extra_copies(dataset: Dataset) -> int:
    return len(dataset) - len(np.unique(dataset.copies))
