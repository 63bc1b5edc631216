"""What a job says about its data before it starts: how it was read and split, and what is weak."""

from collections.abc import Iterator, Mapping

import numpy as np

from jaxmed.data.dataset import Dataset
from jaxmed.data.record import describe_skipped
from jaxmed.data.split import Split
from jaxmed.errors import listing
from jaxmed.progress import Progress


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
    warnings = [*data_warnings(dataset), *([] if folds else split_warnings(dataset, split))]
    for name, fold in (folds or {}).items():
        warnings += [f"Fold {name}: {line}" for line in split_warnings(dataset, fold)]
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


def data_warnings(dataset: Dataset) -> Iterator[str]:
    yield from missing_patients(dataset)
    patients = np.bincount(dataset.groups[np.unique(dataset.patients)])
    if dataset.has_patients and patients.max() > 1:
        yield f"Duplicates join up to {patients.max()} {dataset.units} into one group."
    if copies := extra_copies(dataset):
        yield f"{copies} images are duplicates. Each stays on the same side as its original."
    if conflicts := dataset.conflicts:
        sets = (" = ".join(dataset.records[i].name for i in images[:3]) for images in conflicts)
        yield f"{len(conflicts)} sets of duplicates have conflicting labels: {listing(sets, 3)}"


def split_warnings(dataset: Dataset, split: Split) -> Iterator[str]:
    if untested := {*dataset.classes} - {dataset.classes[i] for i in dataset.labels[split.test]}:
        yield f"The test set has no {listing(sorted(untested))}, so that is not tested."
    if len(split.left_out):
        yield (
            f"{len(split.left_out)} images are left out, because the given split also holds out"
            " their patient or a duplicate. The test set is as given."
        )


def extra_copies(dataset: Dataset) -> int:
    return len(dataset) - len(np.unique(dataset.copies))
