"""Training, validation and test sets that share no patient and no image."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jaxmed.data.dataset import Dataset
from jaxmed.data.folders import SPLIT_ADVICE
from jaxmed.errors import JaxmedError

TEST_SHARE = 1 / 10
MOST_TEST_SHARE = 0.6  # A larger first fold was surely meant for training.
VALIDATION_SHARE = 1 / 9  # Of what the test set leaves, which makes 80/10/10.


@dataclass(frozen=True)
class Split:
    """Positions in a dataset, and a number for each image that its whole group shares.

    ``left_out`` holds images outside a given test fold whose group also appears inside it.
    """

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    left_out: np.ndarray
    groups: np.ndarray


def split_dataset(dataset: Dataset, seed: int) -> Split:
    """Split by group, stratified by class. Given folds, the first one is the test set."""
    groups = link_groups([record.group for record in dataset.records], dataset.digests)
    rng = np.random.default_rng(seed)
    everything = np.arange(len(dataset))
    folds = [record.fold for record in dataset.records]
    if any(folds):
        test = everything[_in_first_fold(folds)]
        where = " outside the test fold"
    else:
        test = _hold_out(dataset, everything, groups, TEST_SHARE, 2, rng, "")
        where = " outside the test set"
    tested = np.isin(groups, groups[test])
    rest = everything[~tested]
    validation = _hold_out(dataset, rest, groups, VALIDATION_SHARE, 1, rng, where)
    left_out = np.setdiff1d(everything[tested], test)
    return Split(np.setdiff1d(rest, validation), validation, test, left_out, groups)


def link_groups(patients: Sequence[str], digests: Sequence[str]) -> np.ndarray:
    """Number the groups: images are in one if a patient or identical pixels link them."""
    from scipy.sparse import coo_array, csgraph

    count = len(digests)
    names = [
        patient.casefold() or digest for patient, digest in zip(patients, digests, strict=True)
    ]
    firsts = []
    for values in (names, digests):
        _, first, inverse = np.unique(values, return_index=True, return_inverse=True)
        firsts.append(first[inverse])
    links = (np.tile(np.arange(count), 2), np.concatenate(firsts))
    graph = coo_array((np.ones(2 * count), links), shape=(count, count))
    return csgraph.connected_components(graph, directed=False)[1]


def _in_first_fold(folds: Sequence[str]) -> np.ndarray:
    try:
        values = np.array([float(fold) for fold in folds])
    except ValueError:
        values = np.array([fold.casefold() for fold in folds])
    first = values == np.unique(values)[0]
    if first.mean() > MOST_TEST_SHARE or not first.any():
        raise JaxmedError(
            f"the first fold, {folds[first.argmax()]}, is the test set but holds"
            f" {first.mean():.0%} of the images: {SPLIT_ADVICE}"
        )
    return first


def _hold_out(
    dataset: Dataset,
    rows: np.ndarray,
    groups: np.ndarray,
    share: float,
    spare: int,
    rng: np.random.Generator,
    where: str,
) -> np.ndarray:
    """Pick whole groups with about ``share`` of each class, leaving each ``spare`` groups."""
    names, owner = np.unique(groups[rows], return_inverse=True)
    counts = np.zeros((len(names), len(dataset.classes)), int)
    np.add.at(counts, (owner, dataset.labels[rows]), 1)
    unit = "patients" if dataset.has_patients else "distinct images"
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
    for group in order:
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
