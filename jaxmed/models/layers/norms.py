"""Normalisation layers."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import lax
from jaxtyping import Array, Bool, Float

from jaxmed.models.kernels.maps import Maps, everywhere, weighted_sum

BatchMask = Bool[Array, " batch"] | None

LEAST_SHARE = 0.1


class FrozenNorm(nnx.Module):
    """Batch normalisation that always uses its stored statistics, whatever the ``rows``."""

    def __init__(self, channels: int, epsilon: float = 1e-5) -> None:
        self.scale = nnx.Param(np.ones(channels, np.float32))
        self.bias = nnx.Param(np.zeros(channels, np.float32))
        self.mean = nnx.BatchStat(np.zeros(channels, np.float32))
        self.var = nnx.BatchStat(np.ones(channels, np.float32))
        self.epsilon = epsilon

    def __call__(self, x: Maps, rows: BatchMask = None) -> Maps:
        return self._normalise(x, self.mean[...], self.var[...])

    def _normalise(self, x: Maps, mean: Array, var: Array) -> Maps:
        gain = self.scale[...] * lax.rsqrt(var + self.epsilon)
        return x * everywhere(gain, x) + everywhere(self.bias[...] - mean * gain, x)


class BatchNorm(FrozenNorm):
    """Given ``rows``, normalises by those rows of the batch and updates its stored statistics.

    They are the plain mean of the first ten batches, and then move a tenth of the way to each new
    one. Nothing of their starting values is left to spoil a short training.
    """

    def __init__(self, channels: int) -> None:
        super().__init__(channels)
        self.batches = nnx.BatchStat(np.zeros((), np.float32))

    def __call__(self, x: Maps, rows: BatchMask = None) -> Maps:
        if rows is None:
            return super().__call__(x)
        shares = rows / (rows.sum() * x.shape[1] * x.shape[2])
        mean = weighted_sum(x, shares)
        var = weighted_sum(jnp.square(x - everywhere(mean, x)), shares)
        self.batches.set_value(self.batches[...] + 1)
        share = jnp.maximum(1 / self.batches[...], LEAST_SHARE)
        for stored, seen in [(self.mean, mean), (self.var, var)]:
            stored.set_value(stored[...] + share * (seen - stored[...]))
        return self._normalise(x, mean, var)


def training_rows(keys: Array | None, real: BatchMask) -> BatchMask:
    """Return the rows that batch norm learns from: none without keys, and by default all."""
    if keys is None:
        return None
    return jnp.ones(len(keys), bool) if real is None else real


class LayerNorm(nnx.Module):
    def __init__(self, width: int) -> None:
        self.scale = nnx.Param(np.ones(width, np.float32))
        self.bias = nnx.Param(np.zeros(width, np.float32))

    def __call__(self, x: Float[Array, "... width"]) -> Float[Array, "... width"]:
        standard = jax.nn.standardize(x, variance=x.var(axis=-1, keepdims=True), epsilon=1e-6)
        return standard * self.scale[...] + self.bias[...]
