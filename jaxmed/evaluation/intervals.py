"""95% intervals that treat a patient's images as one piece of evidence, not many.

Resampling the groups gives a metric's variance, and so the number of independent images that the
test set is worth. The interval is Clopper and Pearson's at that number, after Korn and Graubard
(1998). Unlike a percentile interval it keeps its width at a perfect score.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxmed.evaluation.metrics import macro, ratio

RESAMPLES, AT_ONCE = 500, 50


class Estimate(NamedTuple):
    """A share, its values over the resamples, and the groups and images that it rests on."""

    value: Float[np.ndarray, "..."]
    resampled: Float[np.ndarray, "resample ..."]
    groups: Int[np.ndarray, "..."]
    images: Int[np.ndarray, "..."]


def resample(groups: int) -> Iterator[Float[np.ndarray, "resample group"]]:
    """Yield how often each group is drawn, for a few resamples at a time. They never change."""
    rng = np.random.default_rng(0)
    for _ in range(RESAMPLES // AT_ONCE):
        picks = rng.integers(groups, size=(AT_ONCE, groups))
        yield np.array([np.bincount(row, minlength=groups) for row in picks], float)


def interval(estimate: Estimate) -> Float[np.ndarray, "... 2"]:
    return _clopper_pearson(estimate.value, _worth(estimate), estimate.groups)


def macro_interval(by_class: Estimate, groups: int, images: int) -> Float[np.ndarray, " 2"]:
    """Return the interval of a metric's mean over the classes."""
    mean = Estimate(
        macro(by_class.value), macro(by_class.resampled), np.array(groups), np.array(images)
    )
    # A class that is all right or all wrong never varies, however few its groups are.
    steady = np.isin(by_class.value, [0, 1])
    defined = int(np.isfinite(by_class.value).sum())
    unseen = (1 / by_class.groups[steady]).sum() / max(defined, 1) ** 2
    seen = 1 / _worth(mean)
    share = np.maximum(seen, unseen + seen * (_variance(mean) > 1e-12))
    return _clopper_pearson(mean.value, 1 / share, mean.groups)


def _variance(estimate: Estimate) -> np.ndarray:
    draws = np.moveaxis(estimate.resampled, 0, -1)
    spread = macro(np.square(draws - macro(draws)[..., None]))
    return ratio(spread * estimate.groups, estimate.groups - 1)


def _worth(estimate: Estimate) -> np.ndarray:
    """Count the independent images that would give this variance. With none, count the groups."""
    value, variance = estimate.value, _variance(estimate)
    worth = np.minimum(ratio(value * (1 - value), variance), estimate.images)
    return np.where((variance > 1e-12) & (worth > 0), worth, estimate.groups)


def _clopper_pearson(value: np.ndarray, worth: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """One group says nothing of how groups differ, so its interval is everything."""
    from scipy.special import betaincinv, ndtri, stdtrit

    worth = worth * np.nan_to_num(ndtri(0.975) / stdtrit(groups - 1, 0.975)) ** 2
    right, wrong = worth * value, worth * (1 - value)
    low = np.where(right == 0, 0, betaincinv(right, wrong + 1, 0.025))
    high = np.where(wrong == 0, 1, betaincinv(right + 1, wrong, 0.975))
    return np.stack([low, high], axis=-1)
