import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from jaxmed.models.layers.norms import BatchNorm
from jaxmed.models.layers.population import Dropout


def test_dropout_takes_a_traced_rate_and_keeps_the_mean():
    keys = jax.random.split(jax.random.key(0), 100)
    dropped = jax.vmap(lambda rate: Dropout(rate)(jnp.ones((100, 500)), keys))(
        jnp.array([0.1, 0.5])
    )
    np.testing.assert_allclose((dropped == 0).mean(axis=(1, 2)), [0.1, 0.5], atol=0.01)
    np.testing.assert_allclose(dropped.mean(axis=(1, 2)), 1, atol=0.02)


def test_batch_norm_matches_flax_on_the_real_rows_and_forgets_its_start():
    batches = np.random.default_rng(0).normal(5, 3, (3, 6, 4, 4, 2)).astype(np.float32)
    ours, plain = BatchNorm(2), nnx.BatchNorm(2, rngs=nnx.Rngs(0))
    for x in jnp.asarray(batches):
        np.testing.assert_allclose(ours(x, jnp.arange(6) < 4)[:4], plain(x[:4]), atol=1e-5)
    real = batches[:, :4]
    expected = (x - real.mean((0, 1, 2, 3))) / np.sqrt(real.var((1, 2, 3)).mean(0) + 1e-5)
    np.testing.assert_allclose(ours(x), expected, atol=1e-5)
