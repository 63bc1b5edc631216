"""What a reader must know before trusting a result. It is passed on, so it names no file."""

from collections.abc import Iterator

import numpy as np

from jaxmed.data import Dataset, find_shortcuts
from jaxmed.data.audit.announcing import missing_patients
from jaxmed.errors import listing

FEW_GROUPS, FEW_IN_A_CLASS = 30, 5


def caveats(dataset: Dataset, tested: np.ndarray, one_split: bool) -> list[str]:
    """Return a sentence for each weakness of the data, and of the rows that were ``tested``."""
    return [*_small_test(dataset, tested, one_split), *missing_patients(dataset), *_audit(dataset)]


def _small_test(dataset: Dataset, rows: np.ndarray, one_split: bool) -> Iterator[str]:
    unit = dataset.units if dataset.has_patients else "distinct images"
    remedy = " Cross-validation with --folds tests on all of the data." if one_split else ""
    labels, groups = dataset.labels[rows], dataset.groups[rows]
    counts = [len(np.unique(groups[labels == label])) for label in range(len(dataset.classes))]
    rare = [
        f"{c} ({n})" for c, n in zip(dataset.classes, counts, strict=True) if n < FEW_IN_A_CLASS
    ]
    if (count := len(np.unique(groups))) < FEW_GROUPS:
        yield f"The test set has few {unit}, only {count}, so the result is uncertain.{remedy}"
    elif rare:
        yield f"The test set has few {unit} of {listing(rare)}.{remedy}"


def _audit(dataset: Dataset) -> Iterator[str]:
    if copies := sum(len(images) - 1 for images in dataset.duplicates):
        yield (
            f"Duplicates of another image: {copies} of the {len(dataset)} images. They were kept"
            " with their originals, and `jaxmed inspect` lists them."
        )
    if conflicts := dataset.conflicts:
        yield (
            f"Sets of duplicates with conflicting labels: {len(conflicts)}, holding"
            f" {sum(map(len, conflicts))} images. Some of those labels must be wrong."
        )
    for fact, shortcut in find_shortcuts(dataset).items():
        if shortcut.predicts:
            yield (
                f"A shortcut: an image's {fact} alone predicts the class, with a balanced accuracy"
                f" of {shortcut.accuracy:.0%} where chance is {shortcut.chance:.0%}. A model may"
                " have learnt that in place of the disease."
            )
