"""Cross-validation by group: the outer folds that test, and the inner folds that tune."""

from dataclasses import replace

import numpy as np

from jaxmed.data.dataset import Dataset
from jaxmed.data.sources.classes import class_order, fold_text
from jaxmed.data.split import Split, count_by_group, split_dataset
from jaxmed.errors import JaxmedError, listing


def outer_splits(dataset: Dataset, count: int, seed: int) -> dict[str, Split]:
    """Return a split for each fold, by its name. Every image is tested in exactly one."""
    names = np.array([fold_text(record.fold) for record in dataset.records])
    given = sorted({*names.tolist()} - {""}, key=class_order)
    if given and len(given) != count:
        raise JaxmedError(
            f"the data has {len(given)} folds of its own ({listing(given)}):"
            f" ask for --folds {len(given)}, or remove that column"
        )
    if given and "" in names:
        raise JaxmedError("some images have no fold: give them one, or remove that column")
    if not given:
        if (groups := len(np.unique(dataset.groups))) < count:
            raise JaxmedError(f"{count} folds need as many {dataset.units}, and there are {groups}")
        names = (_deal(dataset, np.arange(len(dataset)), count, seed) + 1).astype(str)
    splits = {}
    for name in given or map(str, range(1, count + 1)):
        try:
            splits[name] = split_dataset(dataset, seed, test=np.flatnonzero(names == name))
        except JaxmedError as error:
            raise JaxmedError(f"in fold {name}, {error}") from error
    return splits


def inner_splits(dataset: Dataset, split: Split, count: int, seed: int) -> list[Split]:
    """Deal a split's training and validation images into folds that each validate in turn.

    There are fewer than ``count`` where a class has fewer groups. One fold is the split itself.
    """
    rows = split.fitted
    fewest = (count_by_group(dataset, rows)[1] > 0).sum(axis=0).min()
    if (count := min(count, int(fewest))) < 2:
        return [split]
    folds = _deal(dataset, rows, count, seed)
    splits = [
        replace(split, train=rows[folds != fold], validation=rows[folds == fold])
        for fold in range(count)
    ]
    complete = [
        s for s in splits if len(np.unique(dataset.labels[s.train])) == len(dataset.classes)
    ]
    return complete or [split]


def _deal(dataset: Dataset, rows: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Give each group, the weightiest first, to the fold that has least of its classes."""
    owner, counts = count_by_group(dataset, rows)
    shares = counts / counts.sum(axis=0)
    order = np.random.default_rng(seed).permutation(len(shares))
    taken, folds = np.zeros((count, shares.shape[1])), np.zeros(len(shares), int)
    for group in order[np.argsort(-shares[order].sum(axis=1), kind="stable")]:
        folds[group] = np.argmin(taken @ (shares[group] + 1e-9))  # Ties go to the emptiest.
        taken[folds[group]] += shares[group]
    return folds[owner]
