"""All the metrics of one model, as plain values for ``metrics.json``."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Int

from jaxmed.evaluation.intervals import intervals
from jaxmed.evaluation.metrics import class_metrics, overall_metrics


def score(
    labels: Int[np.ndarray, " image"],
    predicted: Int[np.ndarray, " image"],
    groups: np.ndarray,
    classes: Sequence[str],
) -> dict[str, Any]:
    """Score predictions, given as positions in ``classes``. What is undefined is None."""
    names, owner = np.unique(groups, return_inverse=True)
    by_group = np.zeros((len(names), len(classes), len(classes)), np.int32)
    np.add.at(by_group, (owner, labels, predicted), 1)
    confusion = by_group.sum(axis=0)
    by_class = class_metrics(confusion)
    return {
        **{name: _plain(value) for name, value in overall_metrics(confusion).items()},
        "intervals": {name: [*map(_plain, ends)] for name, ends in intervals(by_group).items()},
        "classes": {
            label: {name: _plain(values[index]) for name, values in by_class.items()}
            for index, label in enumerate(classes)
        },
        "confusion": confusion.tolist(),
    }


def _plain(value: Any) -> float | None:
    return None if np.isnan(value) else float(value)
