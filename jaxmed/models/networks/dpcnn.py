"""The dual-path CNN."""

from collections.abc import Sequence

import jax.numpy as jnp
from flax import nnx
from jaxtyping import ArrayLike

from jaxmed.models.kernels.maps import Maps
from jaxmed.models.layers.blocks import PooledConv
from jaxmed.models.layers.population import ExampleKeys, Logits, check_side
from jaxmed.models.networks.head import DenseHead


class DPCNN(nnx.Module):
    """Two paths of two unpadded convolutions, side by side under one dense head."""

    def __init__(
        self, shape: Sequence[int], classes: int, *, dropout: ArrayLike = 0.5, rngs: nnx.Rngs
    ) -> None:
        check_side("DPCNN", shape, 10)
        *sides, channels = shape
        widths = [(channels, 32), (32, 64)]
        self.paths = nnx.List(
            [
                nnx.Sequential(*(PooledConv(*pair, padded=False, rngs=rngs) for pair in widths))
                for _ in range(2)
            ]
        )
        joined = [*(((side - 2) // 2 - 2) // 2 for side in sides), 128]
        self.head = DenseHead(joined, classes, units=128, dropout=dropout, rngs=rngs)

    def __call__(self, x: Maps, keys: ExampleKeys = None) -> Logits:
        return self.head(jnp.concatenate([path(x) for path in self.paths], axis=-1), keys)
