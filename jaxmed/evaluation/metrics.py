"""Metrics of a confusion matrix. Rows are true classes. An undefined metric is NaN."""

import numpy as np
from jaxtyping import Float

Confusion = Float[np.ndarray, "... true predicted"]


def class_metrics(confusion: Confusion) -> dict[str, Float[np.ndarray, "... class"]]:
    """Score each class against all the others."""
    hits = np.diagonal(confusion, axis1=-2, axis2=-1)
    actual, called = confusion.sum(axis=-1), confusion.sum(axis=-2)
    total = actual.sum(axis=-1, keepdims=True)
    rejections = total - actual - called + hits
    return {
        "accuracy": _ratio(hits + rejections, total),
        "precision": _ratio(hits, called),
        "sensitivity": _ratio(hits, actual),
        "specificity": _ratio(rejections, total - actual),
        "f1": _ratio(2 * hits, actual + called),
    }


def overall_metrics(confusion: Confusion) -> dict[str, Float[np.ndarray, "..."]]:
    """Return the share of images called right, and each metric's mean over the classes.

    A mean covers the classes for which the metric is defined.
    """
    means = {
        name: _ratio(np.nansum(values, axis=-1), np.isfinite(values).sum(axis=-1))
        for name, values in class_metrics(confusion).items()
    }
    accuracy = _ratio(np.trace(confusion, axis1=-2, axis2=-1), confusion.sum(axis=(-2, -1)))
    return means | {"accuracy": accuracy, "macro_accuracy": means["accuracy"]}


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 0, whole, np.nan)
