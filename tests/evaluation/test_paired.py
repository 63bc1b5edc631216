import numpy as np
import pytest
from scipy import stats

from jaxmed.evaluation import (
    paired_test,
)


def test_the_paired_test_is_mcnemars_for_lone_images_and_a_permutation_test_for_groups():
    one, other = np.random.default_rng(0).random((2, 120)) < [[0.8], [0.65]]
    expected = stats.binomtest(sum(one & ~other), sum(one != other)).pvalue
    assert paired_test(one, other, np.arange(120)) == pytest.approx(expected)
    groups = np.arange(120) // 12
    leads = np.bincount(groups, one.astype(int) - other)
    expected = stats.permutation_test([leads], np.sum, permutation_type="samples").pvalue
    assert paired_test(one, other, groups) == pytest.approx(expected)
    assert paired_test(one, one, groups) == 1
