"""WOAENet's lightweight vision model, which trains from scratch."""

import itertools
from collections.abc import Sequence

from flax import nnx
from jaxtyping import ArrayLike

from jaxmed.models.kernels.maps import Maps
from jaxmed.models.layers.blocks import PooledConv
from jaxmed.models.layers.population import ExampleKeys, Logits, check_side
from jaxmed.models.networks.head import DenseHead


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
        check_side("LVM", shape, 8)
        height, width, channels = shape
        widths = itertools.pairwise([channels, filters1, filters2, filters3])
        self.blocks = nnx.List([PooledConv(*pair, activation, rngs=rngs) for pair in widths])
        self.head = DenseHead(
            (height // 8, width // 8, filters3),
            classes,
            units=units,
            dropout=dropout,
            activation=activation,
            rngs=rngs,
        )

    def __call__(self, x: Maps, keys: ExampleKeys = None) -> Logits:
        for block in self.blocks:
            x = block(x)
        return self.head(x, keys)
