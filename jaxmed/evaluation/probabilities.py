"""Metrics and curves of probabilities, where a confusion matrix sees only the likeliest class."""

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxmed.evaluation.metrics import ratio

Labels = Int[np.ndarray, " image"]
Probabilities = Float[np.ndarray, "image class"]
Flags = Bool[np.ndarray, " image"]
Scores = Float[np.ndarray, " image"]

BINS = 10


def roc_auc(
    positive: Flags, scores: Scores, weights: Float[np.ndarray, "... image"]
) -> Float[np.ndarray, "..."]:
    """Return the chance that a positive image outscores a negative one. A tie counts half."""
    _, found, false = _by_score(positive, scores, weights)
    above = np.cumsum(found, axis=-1) - found / 2
    return ratio((false * above).sum(axis=-1), found.sum(axis=-1) * false.sum(axis=-1))


def roc_curve(positive: Flags, scores: Scores) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each score, highest first, and the false and true positive rates down to it."""
    levels, found, false = _by_score(positive, scores, np.ones(len(scores)))
    return levels, ratio(false.cumsum(), false.sum()), ratio(found.cumsum(), found.sum())


def youden_threshold(positive: Flags, scores: Scores) -> float:
    """Return the threshold with the most sensitivity plus specificity, halfway across its gap."""
    levels, false_rate, true_rate = roc_curve(positive, scores)
    best = int(np.argmax(true_rate - false_rate))
    return float(levels[best : best + 2].astype(float).mean())


def brier_score(labels: Labels, probabilities: Probabilities) -> float:
    """Return the mean squared distance from the truth. With two classes, only one is counted."""
    classes = probabilities.shape[1]
    errors = np.square(probabilities - np.eye(classes)[labels]).sum(axis=1)
    return float(errors.mean() / (2 if classes == 2 else 1))


def risk_curve(outcomes: Flags, risk: Scores) -> dict[str, np.ndarray]:
    """Bin the images by ``risk``, and compare each bin's mean with its share of ``outcomes``.

    Empty bins are left out.
    """
    bins = np.searchsorted(np.linspace(0, 1, BINS + 1)[1:-1], risk)
    _, bins, images = np.unique(bins, return_inverse=True, return_counts=True)
    return {
        "probability": np.bincount(bins, risk) / images,
        "observed": np.bincount(bins, outcomes) / images,
        "images": images,
    }


def reliability(labels: Labels, probabilities: Probabilities) -> dict[str, np.ndarray]:
    """Bin the images by their highest probability, and say how often that class was true."""
    curve = risk_curve(probabilities.argmax(axis=1) == labels, probabilities.max(axis=1))
    return dict(zip(("confidence", "accuracy", "images"), curve.values(), strict=True))


def calibration_error(labels: Labels, probabilities: Probabilities) -> float:
    """Return the mean gap between confidence and accuracy, over the bins of ``reliability``."""
    confidence, accuracy, images = reliability(labels, probabilities).values()
    return float(np.average(np.abs(confidence - accuracy), weights=images))


def _by_score(
    positive: Flags, scores: Scores, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the distinct scores, highest first, and the positive and negative weight at each."""
    order = np.argsort(-scores)
    levels, starts = np.unique(-scores[order], return_index=True)
    weights, positive = weights[..., order], positive[order]
    found, false = (np.add.reduceat(weights * s, starts, axis=-1) for s in (positive, ~positive))
    return -levels, found, false
