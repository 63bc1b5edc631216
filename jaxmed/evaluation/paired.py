"""Whether two models differ on the same images."""

from collections.abc import Mapping, Sequence

import numpy as np

from jaxmed.evaluation.probabilities import Flags


def paired_test(right: Flags, other_right: Flags, groups: np.ndarray) -> float:
    """Return the exact two-sided p-value for equal accuracy, swapping the models group by group.

    With one image in each group this is McNemar's exact test.
    """
    from scipy.signal import fftconvolve
    from scipy.stats import binom

    owner = np.unique(groups, return_inverse=True)[1]
    leads = np.bincount(owner, right.astype(int) - other_right).astype(int)
    chances = np.ones(1)  # Of each total that the leads in one model's favour could come to.
    for lead, count in zip(*np.unique(np.abs(leads[leads != 0]), return_counts=True), strict=True):
        spaced = np.zeros(lead * count + 1)
        spaced[::lead] = binom.pmf(np.arange(count + 1), count, 0.5)
        chances = fftconvolve(chances, spaced)
    lesser = min(leads[leads > 0].sum(), -leads[leads < 0].sum())
    return float(np.clip(2 * chances[: lesser + 1].sum(), 0, 1))


def compare_with(
    right: Flags, others: Mapping[str, Flags], groups: np.ndarray
) -> dict[str, dict[str, float]]:
    """Return each other model's accuracy less this one's, and its p-value after Holm's method."""
    adjusted = holm([paired_test(right, other, groups) for other in others.values()])
    return {
        name: {"difference": float(other.mean() - right.mean()), "p": float(p)}
        for (name, other), p in zip(others.items(), adjusted, strict=True)
    }


def holm(p_values: Sequence[float]) -> np.ndarray:
    """Adjust a family of p-values so that the chance of any false finding is bounded."""
    order = np.argsort(p_values)
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    return np.minimum(np.maximum.accumulate(scaled), 1)[np.argsort(order)]
