"""Training, validation and test sets that share no patient and no image."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from jaxmed.data.dataset import Dataset
from jaxmed.data.sources.classes import as_number
from jaxmed.errors import JaxmedError, check_whole, listing
from jaxmed.storage.digests import digest

TEST_SHARE = 1 / 10
MOST_TEST_SHARE = 0.6  # A larger first fold was surely meant for training.
VALIDATION_SHARE = 1 / 9  # Of what the test set leaves, which makes 80/10/10.
FEWEST_MEASUREMENTS = 12  # Scales of grades go up to 10.


@dataclass(frozen=True)
class Split:
    """Positions in a dataset, and a number for each image that its whole group shares.

    Attributes:
        left_out: Images that a given split puts on the training side of a group's held-out ones.
        tested_on: Which images the user set aside for the test, in words. Empty if they were drawn.
    """

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    left_out: np.ndarray
    groups: np.ndarray
    tested_on: str = ""

    @property
    def fitted(self) -> np.ndarray:
        """The rows that a model may learn anything from."""
        return np.union1d(self.train, self.validation)

    @property
    def parts(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in ("train", "validation", "test", "left_out")}


def split_dataset(dataset: Dataset, seed: int, test: np.ndarray | None = None) -> Split:
    """Split by group, stratified by class, keeping what the source has set aside.

    ``test`` names the test images instead: one fold of a cross-validation, or none at all.
    """
    check_whole("seed", seed, 0, 2**31 - 1)
    if len(dataset.classes) < 2:
        raise JaxmedError(f"there is only one class, {dataset.classes[0]!r}: two are needed")
    _refuse_measurements(dataset)
    groups, rng = dataset.groups, np.random.default_rng(seed)
    everything = np.arange(len(dataset))
    validation, tested_on = everything[:0], ""
    if test is None:
        test, validation, tested_on = _given(dataset)
        if not len(test):
            test = _hold_out(dataset, everything, TEST_SHARE, 2, rng, "")
    rest = everything[~np.isin(groups, groups[test])]
    validation = np.intersect1d(validation, rest)
    if not len(validation):
        validation = _hold_out(dataset, rest, VALIDATION_SHARE, 1, rng, " outside the test set")
    train = rest[~np.isin(groups[rest], groups[validation])]
    for label in np.setdiff1d(dataset.labels, dataset.labels[train]):
        raise JaxmedError(
            f"class {dataset.classes[label]!r} has too few {_unit(dataset)} to split:"
            " all are in the validation or the test set"
        )
    left_out = np.setdiff1d(everything, np.concatenate([train, validation, test]))
    return Split(train, validation, test, left_out, groups, tested_on)


def identify(dataset: Dataset, splits: Iterable[Split]) -> dict[str, str]:
    """Return digests of what is trained on, so that only a job on the same data is resumed."""
    rows = (part for split in splits for part in (split.train, split.validation, split.groups))
    return {
        "images": digest(dataset.digests),
        "labels": digest([record.label for record in dataset.records], dataset.labels),
        "split": digest(*rows),
    }


def count_by_group(dataset: Dataset, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's group, numbered anew, and each of those groups' images by class."""
    names, owner = np.unique(dataset.groups[rows], return_inverse=True)
    counts = np.zeros((len(names), len(dataset.classes)), int)
    np.add.at(counts, (owner, dataset.labels[rows]), 1)
    return owner, counts


def _refuse_measurements(dataset: Dataset) -> None:
    """Labels that are many numbers, some too rare to split, are an age or a size."""
    classes = dataset.classes
    if len(classes) < FEWEST_MEASUREMENTS or None in map(as_number, classes):
        return
    pairs = np.unique(np.stack([dataset.labels, dataset.groups]), axis=1)
    if np.bincount(pairs[0]).min() < 3:
        raise JaxmedError(
            f"the labels are {len(classes)} different numbers ({listing(classes, 3)}), so they"
            " look like a continuous measurement, and jaxmed predicts classes: choose another"
            " column with --label-column, or divide the values into classes"
        )


def _given(dataset: Dataset) -> tuple[np.ndarray, np.ndarray, str]:
    """Return the source's test and validation images. If it has one such set, that is the test."""
    parts = np.array([record.split for record in dataset.records])
    test, validation = (np.flatnonzero(parts == name) for name in ("test", "validation"))
    if len({*parts}) > 1:
        if "train" not in parts:
            raise JaxmedError("the given split has no training images")
        if len(test):
            return test, validation, "the given test set"
        return validation, test, "the given validation set"
    nothing, folds = test[:0], [record.fold for record in dataset.records]
    if any(folds):
        test = np.flatnonzero(_in_first_fold(folds))
        return test, nothing, f"fold {folds[test[0]]}"
    return nothing, nothing, ""


def _unit(dataset: Dataset) -> str:
    return dataset.units if dataset.has_patients else "distinct images"


def _in_first_fold(folds: Sequence[str]) -> np.ndarray:
    try:
        values = np.array([float(fold) for fold in folds])
    except ValueError:
        values = np.array([fold.casefold() for fold in folds])
    first = values == np.unique(values)[0]
    if first.mean() > MOST_TEST_SHARE or not first.any():
        raise JaxmedError(
            f"the first fold, {folds[int(first.argmax())]}, is the test set but holds"
            f" {first.mean():.0%} of the images: give a split column of train and test instead"
        )
    return first


def _hold_out(
    dataset: Dataset,
    rows: np.ndarray,
    share: float,
    spare: int,
    rng: np.random.Generator,
    where: str,
) -> np.ndarray:
    """Pick whole groups with about ``share`` of each class, leaving each ``spare`` groups."""
    owner, counts = count_by_group(dataset, rows)
    unit = _unit(dataset)
    for name, found in zip(dataset.classes, (counts > 0).sum(axis=0), strict=True):
        if found <= spare:
            raise JaxmedError(
                f"class {name!r} has too few {unit}{where} to split:"
                f" it has {found} and needs {spare + 1}"
            )

    held = np.zeros(len(counts), bool)
    taken, left = np.zeros(counts.shape[1]), (counts > 0).sum(axis=0)
    shares = counts / counts.sum(axis=0)

    def take(group: int) -> bool:
        present = counts[group] > 0
        if (left[present] <= spare).any():
            return False
        held[group] = True
        taken[:] += shares[group]
        left[:] -= present
        return True

    order = rng.permutation(len(counts))
    for group in order.tolist():
        if shares[group] @ (2 * (taken - share) + shares[group]) < 0:  # Nearer in squared error.
            take(group)
    smallest_first = order[np.argsort(counts[order].sum(axis=1), kind="stable")]
    for label in np.argsort(left, kind="stable"):
        if not taken[label] and not any(take(g) for g in smallest_first if counts[g, label]):
            raise JaxmedError(
                f"class {dataset.classes[label]!r} has too few {unit}{where} to split:"
                " other classes need the same ones"
            )
    return rows[held[owner]]
