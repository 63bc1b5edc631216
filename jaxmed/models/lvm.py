"""WOAENet's lightweight vision model, which trains from scratch."""

import itertools
from collections.abc import Sequence

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, ArrayLike, Float, Key

from jaxmed.errors import JaxmedError
from jaxmed.models.convolution import Maps, convolve, max_pool
from jaxmed.models.head import DenseHead
from jaxmed.models.layers import Activation, fan_in_uniform


class LVM(nnx.Module):
    """Three blocks of 3 × 3 convolution and 2 × 2 max pooling, then a dense head."""

    def __init__(
        self,
        shape: Sequence[int],
        classes: int,
        *,
        filters1: int = 32,
        filters2: int = 64,
        filters3: int = 128,
        units: int = 128,
        dropout: ArrayLike = 0.3,
        activation: str | ArrayLike = "relu",
        rngs: nnx.Rngs,
    ) -> None:
        height, width, channels = shape
        if min(height, width) < 8:
            raise JaxmedError(f"LVM needs images of at least 8 px, not {height} × {width}")
        widths = itertools.pairwise([channels, filters1, filters2, filters3])
        self.blocks = nnx.List([Block(*pair, activation, rngs=rngs) for pair in widths])
        self.head = DenseHead(
            (height // 8, width // 8, filters3),
            classes,
            units=units,
            dropout=dropout,
            activation=activation,
            rngs=rngs,
        )

    def __call__(
        self, x: Maps, keys: Key[Array, " batch"] | None = None
    ) -> Float[Array, "batch class"]:
        for block in self.blocks:
            x = block(x)
        return self.head(x, keys)


class Block(nnx.Module):
    """Bias and activation commute with max pooling, so they follow it, on a quarter of the map."""

    def __init__(
        self, channels: int, filters: int, activation: str | ArrayLike, *, rngs: nnx.Rngs
    ) -> None:
        self.kernel = nnx.Param(fan_in_uniform(rngs.params(), (3, 3, channels, filters)))
        self.bias = nnx.Param(jnp.zeros(filters, jnp.float32))
        self.activation = Activation(activation)

    def __call__(self, x: Maps) -> Maps:
        return self.activation(max_pool(convolve(x, self.kernel[...])) + self.bias[...])
