"""95% intervals that treat a patient's images as one piece of evidence, not many."""

import numpy as np
from jaxtyping import Float

from jaxmed.evaluation.metrics import overall_metrics

RESAMPLES = 2000


def intervals(
    by_group: Float[np.ndarray, "group true predicted"],
) -> dict[str, tuple[float, float]]:
    """Return an interval for each overall metric, from a confusion matrix for each group.

    Resampling the groups gives a metric's variance, and so the number of independent images that
    the test set is worth. The interval is Clopper and Pearson's at that number, after Korn and
    Graubard (1998). Unlike a percentile interval it keeps its width at a perfect score.
    """
    from scipy.special import betaincinv, ndtri, stdtrit

    groups, images = len(by_group), by_group.sum()
    observed = overall_metrics(by_group.sum(axis=0))
    if groups < 2:
        return dict.fromkeys(observed, (np.nan, np.nan))

    # Groups with equal matrices are interchangeable, which keeps large test sets cheap.
    kinds, counts = np.unique(by_group, axis=0, return_counts=True)
    picks = np.random.default_rng(0).multinomial(groups, counts / groups, RESAMPLES)
    resampled = overall_metrics(np.tensordot(picks.astype(float), kinds, 1))
    few_groups = (ndtri(0.975) / stdtrit(groups - 1, 0.975)) ** 2

    def interval(value: float, values: np.ndarray) -> tuple[float, float]:
        if np.isnan(value):
            return np.nan, np.nan
        variance = np.nanvar(values) * groups / (groups - 1)
        varies = variance > 1e-12 and 0 < value < 1
        size = few_groups * (min(value * (1 - value) / variance, images) if varies else groups)
        right, wrong = value * size, (1 - value) * size
        return (
            betaincinv(right, wrong + 1, 0.025) if right > 0 else 0.0,
            betaincinv(right + 1, wrong, 0.975) if wrong > 0 else 1.0,
        )

    return {name: interval(float(value), resampled[name]) for name, value in observed.items()}
