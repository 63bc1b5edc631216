import numpy as np
import pytest
from scipy import stats

from jaxmed.evaluation.paired import holm
from jaxmed.experiments.figures import cliques
from jaxmed.experiments.ranking import rank_optimizers, signed_rank


def test_the_statistics_match_scipy_and_published_values():
    rng = np.random.default_rng(0)
    results = rng.integers(1, 4, (14, 4, 1)) + np.array([0, 0, 5, -0.5])[:, None] + np.zeros(12)
    ranking = rank_optimizers(results)
    friedman = stats.friedmanchisquare(*results[..., 0].T)
    assert (ranking.friedman_statistic, ranking.friedman_p) == pytest.approx(tuple(friedman))
    assert ranking.critical_difference == pytest.approx(1.25, abs=0.005)  # Demšar's example.
    np.testing.assert_array_equal(ranking.verdicts, np.sign(results[:, :1, 0] - results[..., 0]))

    one = rng.normal(size=(1, 2, 20)) + np.array([0, 0.5])[:, None]
    assert rank_optimizers(one).pairwise[0, 1] == pytest.approx(stats.wilcoxon(*one[0]).pvalue)
    tied = np.array([1.0, 1, -1, 2, 2, 3, 0])
    assert signed_rank(tied) == (pytest.approx(stats.wilcoxon(tied).pvalue), 1)
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert cliques(np.array([1, 1.5, 2.2, 2.4, 5]), 1) == [(0, 1), (1, 3)]


def test_optimizers_that_do_not_differ_seldom_win():
    results = np.random.default_rng(0).normal(size=(60, 4, 20))
    assert rank_optimizers(results).verdicts.any(axis=1).mean() <= 0.1
