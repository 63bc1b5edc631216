"""A DenseNet-BC of any size (Huang et al. 2017), which trains from scratch."""

import itertools
from collections.abc import Sequence

from flax import nnx
from jaxtyping import ArrayLike

from jaxmed.models.kernels.maps import Maps
from jaxmed.models.layers.frozen import Conv, Linear
from jaxmed.models.layers.norms import BatchMask, BatchNorm, training_rows
from jaxmed.models.layers.population import Dropout, ExampleKeys, Logits, check_side
from jaxmed.models.trunks.densenet import DenseBlocks


class DenseNetBC(DenseBlocks):
    """A classifier that trains from scratch. ``units`` are its hidden dense layers."""

    def __init__(
        self,
        shape: Sequence[int],
        classes: int,
        *,
        depths: Sequence[int] = (6, 6, 6),
        growth: int = 12,
        units: Sequence[int] = (),
        dropout: ArrayLike = 0.2,
        rngs: nnx.Rngs,
    ) -> None:
        check_side(f"a DenseNet of {len(depths)} blocks", shape, 2 ** (len(depths) - 1))
        self.stem = Conv(shape[-1], 2 * growth, size=3, rngs=rngs)
        super().__init__(depths, growth, BatchNorm, rngs=rngs)
        widths = itertools.pairwise([self.width, *units, classes])
        self.dense = nnx.List([Linear(*pair, rngs=rngs) for pair in widths])
        self.dropout = Dropout(dropout)

    def __call__(self, x: Maps, keys: ExampleKeys = None, real: BatchMask = None) -> Logits:
        x = self.features(self.stem(x), training_rows(keys, real))
        *hidden, output = self.dense
        for layer in hidden:
            x = nnx.relu(layer(x))
        return output(self.dropout(x, keys))
