"""From a patient's images to one answer."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int


def pool_patients(
    values: Float[np.ndarray, "image column"], patients: Sequence[object] | np.ndarray
) -> tuple[Int[np.ndarray, " patient"], Float[np.ndarray, "patient column"]]:
    """Return each patient's first image and mean probabilities, in order of appearance.

    >>> first, pooled = pool_patients(np.array([[1.0, 0], [0, 1], [0.5, 0.5]]), ["b", "a", "b"])
    >>> first.tolist(), pooled.tolist()
    ([0, 1], [[0.75, 0.25], [0.0, 1.0]])
    """
    _, first, owner = np.unique(np.asarray(patients), return_index=True, return_inverse=True)
    sums = np.stack([np.bincount(owner, column) for column in values.T], axis=1)
    order = np.argsort(first)
    return first[order], (sums / np.bincount(owner)[:, None])[order]
