"""95% intervals that treat a patient's images as one piece of evidence, not many."""

import numpy as np
from jaxtyping import Float

from jaxmed.evaluation.metrics import class_metrics, overall_metrics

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

    by_class, defined = class_metrics(by_group.sum(axis=0)), class_metrics(kinds)

    def interval(name: str) -> tuple[float, float]:
        value = float(observed[name])
        if np.isnan(value):
            return np.nan, np.nan
        variance = np.nanvar(resampled[name]) * groups / (groups - 1)
        varies = variance > 1e-12 and 0 < value < 1
        size = min(value * (1 - value) / variance, images) if varies else groups
        if name != "accuracy" and name in by_class:
            # A class that is all right or all wrong never varies, however few its groups are.
            witnesses = counts @ np.isfinite(defined[name])
            unseen = (1 / witnesses[np.isin(by_class[name], [0, 1])]).sum()
            size = 1 / max(1 / size, varies / size + unseen / np.count_nonzero(witnesses) ** 2)
        right, wrong = few_groups * size * value, few_groups * size * (1 - value)
        return (
            betaincinv(right, wrong + 1, 0.025) if right > 0 else 0.0,
            betaincinv(right + 1, wrong, 0.975) if wrong > 0 else 1.0,
        )

    return {name: interval(name) for name in observed}
