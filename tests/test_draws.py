import jax
import numpy as np
import pytest
from scipy import stats

from jaxmed.draws import uniform


def test_a_narrow_draw_is_the_corner_of_a_wide_one():
    key = jax.random.key(0)
    np.testing.assert_array_equal(uniform(key, (2, 3, 4)), uniform(key, (5, 9, 6))[:2, :3, :4])


@pytest.mark.parametrize("seed", range(3))
def test_draws_are_uniform_and_independent_along_each_axis_and_between_keys(seed):
    values = np.asarray(uniform(jax.random.key(seed), (64, 64, 64)))
    assert 0 < values.min() < values.max() < 1
    assert stats.kstest(values.ravel(), "uniform").pvalue > 1e-4
    neighbours = [np.roll(values, 1, axis) for axis in range(3)]
    for other in [*neighbours, uniform(jax.random.key(seed + 1), values.shape)]:
        pairs, _, _ = np.histogram2d(values.ravel(), np.ravel(other), 16, [[0, 1], [0, 1]])
        assert stats.chisquare(pairs.ravel()).pvalue > 1e-4
