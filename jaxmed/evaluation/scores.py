"""All the metrics of one model, as plain values for ``metrics.json``."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxmed.evaluation.intervals import Estimate, Support, mean_of, proportion, resample
from jaxmed.evaluation.metrics import accuracy, class_metrics
from jaxmed.evaluation.probabilities import (
    Flags,
    Labels,
    Probabilities,
    Scores,
    brier_score,
    calibration_error,
    reliability,
    risk_curve,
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

    Each class is scored against the rest. The top level has the accuracy, and the means over the
    classes. What is undefined is None.

    Args:
        groups: Each image's patient. The intervals allow for a patient's images being alike.
        predicted: The class that each image was called. By default, its likeliest.
    """
    predicted = probabilities.argmax(axis=1) if predicted is None else predicted
    count, owner = len(classes), np.unique(groups, return_inverse=True)[1]
    accuracy, by_class = _estimate(labels, probabilities, predicted, owner)
    means = {name: mean_of(estimate) for name, estimate in by_class.items()}
    if count == 2:  # Either class against the other is one and the same figure.
        means |= {name: _of_class(by_class[name], 1) for name in ("accuracy", "auc")}
    several = np.ptp(labels) > 0
    balanced = means["sensitivity" if several else "balanced_accuracy"]
    overall = means | {
        "accuracy": accuracy,
        "balanced_accuracy": balanced,
        "macro_accuracy": means["accuracy"],
    }
    cells = np.bincount(labels * count + predicted, minlength=count**2)
    return _plain(
        {
            **_figures(overall),
            "brier": brier_score(labels, probabilities),
            "calibration_error": calibration_error(labels, probabilities),
            "images": len(labels),
            "groups": owner.max() + 1,
            "classes": {
                label: _figures({name: _of_class(own, c) for name, own in by_class.items()})
                for c, label in enumerate(classes)
            },
            "confusion": cells.reshape(count, count),
        }
    )


def score_call(positive: Flags, risk: Scores, called: Flags, groups: np.ndarray) -> dict[str, Any]:
    """Score a call of positive or negative, and the probability of positive that it came from.

    The rows of ``confusion`` are the truly negative and the truly positive.
    """
    sides = ("negative", "positive")
    scores = score(positive.astype(int), np.c_[1 - risk, risk], groups, sides, called.astype(int))
    shares = {"prevalence": positive.mean(), "mean_probability": risk.mean()}
    call = scores["classes"]["positive"]
    if not positive.any():  # F1 is a mean of the precision and a sensitivity that is undefined.
        call["f1"], call["intervals"]["f1"] = None, [None, None]
    return call | _plain(shares) | {"confusion": scores["confusion"]}


def _estimate(
    labels: Labels, probabilities: Probabilities, predicted: Labels, owner: Labels
) -> tuple[Estimate, dict[str, Estimate]]:
    """Return the accuracy, and each metric of each class. ``owner`` numbers the groups from 0."""
    from scipy.sparse import csr_array

    count, groups = probabilities.shape[1], owner.max() + 1
    actual, called = (np.arange(count) == values[:, None] for values in (labels, predicted))
    ones, cells = np.ones(len(labels)), labels * count + predicted
    by_group = csr_array((ones, (owner, cells)), shape=(groups, count**2))
    membership = csr_array((ones, (owner, np.arange(len(labels)))))
    # Two classes have one ranking, though rounding may tie one's probabilities and not the other's.
    rankings = np.outer([-1, 1], probabilities[:, 1]) if count == 2 else probabilities.T

    def measure(drawn: Float[np.ndarray, "resample group"]) -> dict[str, np.ndarray]:
        confusion, weights = (drawn @ by_group).reshape(-1, count, count), drawn[:, owner]
        areas = [roc_auc(*pair, weights) for pair in zip(actual.T, rankings, strict=True)]
        return class_metrics(confusion) | {"auc": np.stack(areas, -1), "all": accuracy(confusion)}

    observed, draws = measure(np.ones((1, groups))), [*map(measure, resample(groups))]
    values = {name: np.concatenate([d[name] for d in [observed, *draws]]) for name in observed}

    def among(denominator: np.ndarray) -> Support:
        return Support.of(membership @ denominator.astype(float))

    def share(values: np.ndarray, support: Support) -> Estimate:
        return proportion(values[0], values[1:], support)

    sensitivity = share(values["sensitivity"], among(actual))
    specificity = share(values["specificity"], among(~actual))
    # F1 is no proportion, but it rises with one: the Jaccard index.
    jaccard = share(values["f1"] / (2 - values["f1"]), among(actual | called))
    return share(values["all"], among(ones)), {
        "accuracy": share(values["accuracy"], among(np.ones_like(actual))),
        "balanced_accuracy": _halfway(sensitivity, specificity),
        "precision": share(values["precision"], among(called)),
        "sensitivity": sensitivity,
        "specificity": specificity,
        "f1": Estimate(
            values["f1"][0], values["f1"][1:], 2 * jaccard.interval / (1 + jaccard.interval)
        ),
        "auc": share(values["auc"], among(actual).against(among(~actual))),
    }


def _halfway(first: Estimate, second: Estimate) -> Estimate:
    """Average two metrics of each class. The mean is undefined where either of them is."""
    pairs = [_stack([_of_class(first, c), _of_class(second, c)]) for c in range(len(first.value))]
    means = _stack([mean_of(pair) for pair in pairs])
    value = (first.value + second.value) / 2
    interval = np.where(np.isnan(value)[:, None], np.nan, means.interval)
    return Estimate(value, (first.resampled + second.resampled) / 2, interval)


def _of_class(estimate: Estimate, label: int) -> Estimate:
    return Estimate(estimate.value[label], estimate.resampled[:, label], estimate.interval[label])


def _stack(estimates: Sequence[Estimate]) -> Estimate:
    values, resampled, intervals = zip(*estimates, strict=True)
    return Estimate(np.stack(values), np.stack(resampled, axis=1), np.stack(intervals))


def _figures(estimates: Mapping[str, Estimate]) -> dict[str, Any]:
    intervals = {name: estimate.interval for name, estimate in estimates.items()}
    return {name: estimate.value for name, estimate in estimates.items()} | {"intervals": intervals}


def curves(labels: Labels, probabilities: Probabilities, classes: Sequence[str]) -> dict[str, Any]:
    """Return the reliability curve, and the ROC curve of each class that has one."""
    present = np.unique(labels)
    rocs = {
        classes[c]: _corners(labels == c, probabilities[:, c]) for c in present if np.ptp(labels)
    }
    return _plain({"reliability": reliability(labels, probabilities), "roc": rocs})


def call_curves(positive: Flags, risk: Scores) -> dict[str, Any]:
    """Return the calibration curve of a probability of positive, and any ROC curve."""
    roc = {"roc": _corners(positive, risk)} if positive.any() and not positive.all() else {}
    return _plain({"calibration": risk_curve(positive, risk), **roc})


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
