"""Ranks and significance tests for comparing optimizers, after Demšar (2006). Lower is better."""

import itertools
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from jaxmed.evaluation.paired import holm

ALPHA = 0.05
MOST_EXACT = 50


@dataclass(frozen=True)
class Ranking:
    """How optimizers compare over blocks: the problems, or the seeds if there is one problem.

    Attributes:
        ranks: Each optimizer's rank on each problem, by its mean over the seeds.
        verdicts: 1, 0 or −1 where an optimizer beats, ties with or loses to the first one, by
            Wilcoxon's signed-rank test over the seeds, Holm-corrected within each problem.
        mean_ranks: Over the blocks. Friedman's test asks whether they differ at all.
        critical_difference: Nemenyi's: mean ranks further apart than this differ.
        pairwise: Holm-corrected p-values of Wilcoxon's test over the blocks, for each pair.
    """

    ranks: Float[np.ndarray, "problem optimizer"]
    verdicts: Int[np.ndarray, "problem optimizer"]
    blocks: int
    mean_ranks: Float[np.ndarray, " optimizer"]
    friedman_statistic: float
    friedman_p: float
    critical_difference: float
    pairwise: dict[tuple[int, int], float]


def rank_optimizers(results: Float[np.ndarray, "problem optimizer seed"]) -> Ranking:
    from scipy import stats

    count = results.shape[1]
    means = results.mean(axis=2)
    blocks = means if len(results) > 1 else results[0].T
    block_ranks = stats.rankdata(blocks, axis=1)

    verdicts = np.zeros(means.shape, int)
    for problem, (first, *others) in enumerate(results):
        p, sides = zip(*(signed_rank(_differences(first, other)) for other in others), strict=True)
        verdicts[problem, 1:] = np.where(holm(p) < ALPHA, sides, 0)

    # Problems have scales of their own, so differences between them are relative.
    pairs = list(itertools.combinations(range(count), 2))
    pair_p = [
        signed_rank(_differences(blocks[:, i], blocks[:, j], len(results) > 1))[0] for i, j in pairs
    ]

    centred = block_ranks - (count + 1) / 2
    statistic = (count - 1) * (centred.sum(axis=0) ** 2).sum() / ((centred**2).sum() or 1)
    quantile = stats.studentized_range.ppf(1 - ALPHA, count, np.inf)
    return Ranking(
        ranks=stats.rankdata(means, axis=1),
        verdicts=verdicts,
        blocks=len(blocks),
        mean_ranks=block_ranks.mean(axis=0),
        friedman_statistic=float(statistic),
        friedman_p=float(stats.chi2.sf(statistic, count - 1)),
        critical_difference=float(quantile * np.sqrt(count * (count + 1) / (12 * len(blocks)))),
        pairwise=dict(zip(pairs, holm(pair_p).tolist(), strict=True)),
    )


def signed_rank(differences: np.ndarray) -> tuple[float, int]:
    """Return Wilcoxon's two-sided p-value, and the sign of the side that outweighs the other."""
    from scipy import stats

    differences = differences[differences != 0]
    signed = np.sign(differences) * stats.rankdata(np.abs(differences))
    side = int(np.sign(signed.sum()))
    if len(signed) > MOST_EXACT:
        return float(stats.wilcoxon(signed).pvalue), side
    # SciPy's exact test takes up to a second when ranks tie. Count the sums of half-ranks instead.
    halves = np.rint(2 * np.abs(signed)).astype(int)
    chances = np.eye(1, halves.sum() + 1)[0]
    for half in halves:
        chances = (chances + np.roll(chances, half)) / 2
    lighter = min(halves[signed > 0].sum(), halves[signed < 0].sum())
    return min(2 * float(chances[: lighter + 1].sum()), 1.0), side


def _differences(a: np.ndarray, b: np.ndarray, relative: bool = False) -> np.ndarray:
    """Return a − b. A search that found nothing is +inf, and two of those tie."""
    with np.errstate(invalid="ignore"):
        difference = np.where(a == b, 0, a - b)
        if not relative:
            return difference
        scaled = difference / (np.abs(a) + np.abs(b))
    return np.where(np.isfinite(scaled), scaled, np.sign(difference))
