"""All the metrics of one model, as plain values for ``metrics.json``."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxmed.evaluation.intervals import Estimate, interval, macro_interval, resample
from jaxmed.evaluation.metrics import accuracy, class_metrics, macro
from jaxmed.evaluation.probabilities import (
    Flags,
    Labels,
    Probabilities,
    brier_score,
    calibration_error,
    reliability,
    roc_auc,
    roc_curve,
)

ROC_POINTS = 100


def score(
    labels: Labels,
    probabilities: Probabilities,
    groups: np.ndarray,
    classes: Sequence[str],
    predicted: Labels | None = None,
) -> dict[str, Any]:
    """Score probabilities against labels, which are positions in ``classes``.

    What is undefined is None. ``predicted`` replaces the likeliest class as the decision.
    """
    from scipy.sparse import csr_array

    predicted = probabilities.argmax(axis=1) if predicted is None else predicted
    names, owner = np.unique(groups, return_inverse=True)
    count, size = len(classes), (len(names), len(labels))
    actual, called = (np.arange(count)[:, None] == values for values in (labels, predicted))
    cells = labels * count + predicted
    by_group = csr_array((np.ones(len(labels)), (owner, cells)), shape=(len(names), count**2))

    def measure(drawn: Float[np.ndarray, "resample group"]) -> dict[str, np.ndarray]:
        confusion, weights = (drawn @ by_group).reshape(-1, count, count), drawn[:, owner]
        areas = [roc_auc(*pair, weights) for pair in zip(actual, probabilities.T, strict=True)]
        return class_metrics(confusion) | {"auc": np.stack(areas, -1), "all": accuracy(confusion)}

    def extent(images: np.ndarray) -> np.ndarray:
        return np.array([(len(np.unique(owner[row])), row.sum()) for row in images]).T

    observed, draws = measure(np.ones((1, len(names)))), [*map(measure, resample(len(names)))]
    smaller_side = np.minimum(extent(actual), extent(~actual))
    extents = {
        "accuracy": np.tile(size, (count, 1)).T,
        "balanced_accuracy": 2 * smaller_side,
        "precision": extent(called),
        "sensitivity": extent(actual),
        "specificity": extent(~actual),
        "f1": extent(actual | called),
        "auc": np.array([smaller_side[0], np.full(count, len(labels))]),
        "all": np.array(size),
    }
    by_class = {
        name: Estimate(observed[name][0], np.concatenate([d[name] for d in draws]), *extents[name])
        for name in extents
    }
    overall = by_class.pop("all")
    values = {name: macro(estimate.value) for name, estimate in by_class.items()}
    ends = {name: macro_interval(estimate, *size) for name, estimate in by_class.items()}
    for table, whole in [(values, overall.value), (ends, interval(overall))]:
        table["macro_accuracy"], table["accuracy"] = table["accuracy"], whole
        table["balanced_accuracy"] = table["sensitivity"]
    class_ends = {name: interval(estimate) for name, estimate in by_class.items()}
    return _plain(
        {
            **values,
            "intervals": ends,
            "brier": brier_score(labels, probabilities),
            "calibration_error": calibration_error(labels, probabilities),
            "images": len(labels),
            "groups": len(names),
            "classes": {
                label: {name: estimate.value[index] for name, estimate in by_class.items()}
                | {"intervals": {name: pairs[index] for name, pairs in class_ends.items()}}
                for index, label in enumerate(classes)
            },
            "confusion": np.bincount(cells, minlength=count**2).reshape(count, count),
        }
    )


def curves(labels: Labels, probabilities: Probabilities, classes: Sequence[str]) -> dict[str, Any]:
    """Return the reliability curve, and the ROC curve of each class that has one."""
    present = np.unique(labels)
    rocs = {
        classes[c]: _corners(labels == c, probabilities[:, c]) for c in present if np.ptp(labels)
    }
    return _plain({"reliability": reliability(labels, probabilities), "roc": rocs})


def _corners(positive: Flags, scores: np.ndarray) -> dict[str, np.ndarray]:
    """Thin a ROC curve out to points that are evenly spaced along it."""
    rates = np.pad(roc_curve(positive, scores)[1:], [(0, 0), (1, 0)])
    _, firsts = np.unique(np.ceil(rates.sum(axis=0) * ROC_POINTS / 2), return_index=True)
    false_rate, true_rate = rates[:, [*firsts, -1]].round(4)
    return {"false_positive_rate": false_rate, "true_positive_rate": true_rate}


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(inner) for key, inner in value.items()}
    if np.ndim(value):
        return [*map(_plain, value)]
    return None if np.isnan(value) else np.asarray(value).item()
