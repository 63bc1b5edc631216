"""The convolution that the small networks are stacked from."""

import jax.numpy as jnp
from flax import nnx
from jaxtyping import ArrayLike

from jaxmed.models.kernels.convolution import convolve
from jaxmed.models.kernels.maps import Maps, everywhere
from jaxmed.models.kernels.pooling import max_pool
from jaxmed.models.layers.population import Activation, fan_in_uniform


class PooledConv(nnx.Module):
    """A 3 × 3 convolution, an activation and 2 × 2 max pooling.

    Bias and activation commute with the pooling, so they follow it, on a quarter of the map.
    """

    def __init__(
        self,
        channels: int,
        filters: int,
        activation: str | ArrayLike = "relu",
        *,
        padded: bool = True,
        rngs: nnx.Rngs,
    ) -> None:
        self.kernel = nnx.Param(fan_in_uniform(rngs.params(), (3, 3, channels, filters)))
        self.bias = nnx.Param(jnp.zeros(filters, jnp.float32))
        self.activation, self.padded = Activation(activation), padded

    def __call__(self, x: Maps) -> Maps:
        x = max_pool(convolve(x, self.kernel[...], 1, self.padded))
        return self.activation(x + everywhere(self.bias[...], x))
