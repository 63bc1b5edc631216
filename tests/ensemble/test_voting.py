import jax
import numpy as np
import pytest

from jaxmed import JaxmedError
from jaxmed.ensemble import (
    hard_vote,
    soft_vote,
)


def test_soft_vote_is_a_weighted_mean_that_jits():
    members = np.random.default_rng(0).dirichlet(np.ones(4), (3, 2, 5))
    np.testing.assert_allclose(soft_vote(members), sum(members) / 3, rtol=1e-6)
    weighted = jax.jit(soft_vote)(members, np.array([3.0, 0.0, 1.0]))
    np.testing.assert_allclose(weighted, 0.75 * members[0] + 0.25 * members[2], rtol=1e-6)


@pytest.mark.parametrize("weights", [[1], [0, 0], [2, -1], [1, np.nan]])
def test_soft_vote_refuses_bad_weights(weights, unchecked_axes):
    with pytest.raises(JaxmedError, match="weights"):
        soft_vote(np.full((2, 2), 0.5), weights)


def test_a_tied_hard_vote_goes_to_the_surer_member():
    assert jax.jit(hard_vote)(np.array([[0.6, 0.4], [0.1, 0.9]])).argmax() == 1
