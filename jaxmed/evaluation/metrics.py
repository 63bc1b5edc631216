"""Metrics of a confusion matrix. Rows are true classes. An undefined metric is NaN."""

from typing import Any

import numpy as np
from jaxtyping import Float

Confusion = Float[np.ndarray, "... true predicted"]


def class_metrics(confusion: Confusion) -> dict[str, Float[np.ndarray, "... class"]]:
    """Score each class against all the others."""
    hits = np.diagonal(confusion, axis1=-2, axis2=-1)
    actual, called = confusion.sum(axis=-1), confusion.sum(axis=-2)
    total = actual.sum(axis=-1, keepdims=True)
    rejections = total - actual - called + hits
    sensitivity, specificity = ratio(hits, actual), ratio(rejections, total - actual)
    return {
        "accuracy": ratio(hits + rejections, total),
        "balanced_accuracy": (sensitivity + specificity) / 2,
        "precision": ratio(hits, called),
        "sensitivity": sensitivity,
        "specificity": specificity,
        "f1": ratio(2 * hits, actual + called),
    }


def macro(values: Float[np.ndarray, "... class"]) -> Any:
    """Return the mean over the classes for which a metric is defined: a number, or an array."""
    return ratio(np.nansum(values, axis=-1), np.isfinite(values).sum(axis=-1))


def accuracy(confusion: Confusion) -> Any:
    return ratio(np.trace(confusion, axis1=-2, axis2=-1), confusion.sum(axis=(-2, -1)))


def ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Divide, with NaN and no warning where ``whole`` is 0."""
    return part / np.where(whole > 0, whole, np.nan)
