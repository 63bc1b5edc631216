"""From a patient's images to one label and one answer. Patients come in order of appearance."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int

Patients = Sequence[object] | np.ndarray


def pool_patients(
    values: Float[np.ndarray, "image column"],
    patients: Patients,
    suspicion: Float[np.ndarray, " image"] | None = None,
) -> tuple[Int[np.ndarray, " patient"], Float[np.ndarray, "patient column"]]:
    """Return each patient's first image, and the mean of their images' values.

    With ``suspicion``, a patient gets the values of the image that has most of it instead. That
    finds a disease which shows in one image of many, where a mean would dilute it.

    >>> values, patients = np.array([[1.0, 0], [0, 1], [0.5, 0.5]]), ["b", "a", "b"]
    >>> first, pooled = pool_patients(values, patients)
    >>> first.tolist(), pooled.tolist()
    ([0, 1], [[0.75, 0.25], [0.0, 1.0]])
    >>> pool_patients(values, patients, suspicion=values[:, 1])[1].tolist()
    [[0.5, 0.5], [0.0, 1.0]]
    """
    _, first, owner = np.unique(np.asarray(patients), return_index=True, return_inverse=True)
    images = np.bincount(owner)
    if suspicion is None:
        pooled = np.stack([np.bincount(owner, column) / images for column in values.T], axis=1)
    else:
        pooled = values[np.lexsort([suspicion, owner])[images.cumsum() - 1]]
    order = np.argsort(first)
    return first[order], pooled[order]


def label_patients(
    labels: Int[np.ndarray, " image"], patients: Patients, positive: Sequence[int] = ()
) -> Int[np.ndarray, " patient"]:
    """Return each patient's commonest label, counting only the ``positive`` ones if they have any.

    >>> label_patients(np.array([0, 0, 1, 0, 0]), ["b", "b", "b", "a", "a"], positive=[1]).tolist()
    [1, 0]
    """
    classes = np.arange(labels.max() + 1)
    shares = pool_patients((labels[:, None] == classes).astype(float), patients)[1]
    return (shares + (np.isin(classes, positive) & (shares > 0))).argmax(axis=1)
