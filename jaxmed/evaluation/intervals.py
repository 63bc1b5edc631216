"""95% intervals that treat a patient's images as correlated evidence.

A proportion gets Clopper and Pearson's interval at its effective sample size, after Korn and
Graubard (1998). That size is estimated by resampling whole groups, and is exactly the number of
images where each group has one. Unlike a percentile interval, it stays wide at a perfect score.

A mean of proportions gets its interval from theirs, by the method of variance estimates recovery
(Zou and Donner 2008), so that a class of one image leaves the mean as uncertain as it should.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxmed.evaluation.metrics import macro, ratio

RESAMPLES, AT_ONCE = 500, 50
NO_VARIANCE = 1e-12


class Estimate(NamedTuple):
    """A metric, its values over the resamples, and its interval. What is undefined is NaN."""

    value: Float[np.ndarray, "..."]
    resampled: Float[np.ndarray, "resample ..."]
    interval: Float[np.ndarray, "... 2"]


class Support(NamedTuple):
    """The evidence under a proportion.

    Attributes:
        groups: How many groups have an image in its denominator.
        fewest: Its effective sample size if each group's images always agree, by Kish's formula.
        most: Its effective sample size if all the images are independent.
    """

    groups: Int[np.ndarray, "..."]
    fewest: Float[np.ndarray, "..."]
    most: Float[np.ndarray, "..."]

    @classmethod
    def of(cls, images: Float[np.ndarray, "group ..."]) -> "Support":
        """Measure a denominator to which each group gives so many ``images``."""
        total = images.sum(axis=0)
        return cls((images > 0).sum(axis=0), ratio(total**2, (images**2).sum(axis=0)), total)

    def against(self, other: "Support") -> "Support":
        """Return the support of a ROC AUC between two sides, which the smaller side limits."""
        return Support(
            np.minimum(self.groups, other.groups),
            np.minimum(self.fewest, other.fewest),
            ratio(4 * self.most * other.most, self.most + other.most),
        )


def resample(groups: int) -> Iterator[Float[np.ndarray, "resample group"]]:
    """Yield how often each group is drawn, for a few resamples at a time. They never change."""
    rng = np.random.default_rng(0)
    for _ in range(RESAMPLES // AT_ONCE):
        picks = rng.integers(groups, size=(AT_ONCE, groups))
        yield np.array([np.bincount(row, minlength=groups) for row in picks], float)


def proportion(value: np.ndarray, resampled: np.ndarray, support: Support) -> Estimate:
    """Give a proportion its interval. A variance that comes from few groups is trusted less."""
    from scipy.special import betaincinv, ndtri, stdtrit

    spread = macro(np.moveaxis(_deviations(resampled) ** 2, 0, -1))
    variance = ratio(spread * support.groups, support.groups - 1)
    measured = ratio(value * (1 - value), np.where(variance > NO_VARIANCE, variance, 0))
    trust = (ndtri(0.975) / stdtrit(support.groups - 1, 0.975)) ** 2
    size = np.fmax(np.minimum(measured, support.most) * trust, support.fewest)
    right, wrong = size * value, size * (1 - value)
    low = np.where(right == 0, 0, betaincinv(right, wrong + 1, 0.025))
    high = np.where(wrong == 0, 1, betaincinv(right + 1, wrong, 0.975))
    return Estimate(value, resampled, np.stack([low, high], axis=-1))


def mean_of(parts: Estimate) -> Estimate:
    """Average the defined estimates of a vector, allowing for their correlation."""
    defined = np.isfinite(parts.value)
    deviations = np.nan_to_num(_deviations(parts.resampled[:, defined]))
    lengths = np.linalg.norm(deviations, axis=0)
    directions = deviations / np.where(lengths**2 > NO_VARIANCE, lengths, np.inf)
    correlation = directions.T @ directions
    np.fill_diagonal(correlation, 1)
    margins = np.abs(parts.interval - parts.value[:, None])[defined]
    variances = np.einsum("ie,ij,je->e", margins, correlation, margins)
    value, margin = macro(parts.value), ratio(np.sqrt(variances.clip(0)), defined.sum())
    return Estimate(value, macro(parts.resampled), (value + margin * [-1, 1]).clip(0, 1))


def _deviations(resampled: Float[np.ndarray, "resample ..."]) -> Float[np.ndarray, "resample ..."]:
    return resampled - macro(np.moveaxis(resampled, 0, -1))
