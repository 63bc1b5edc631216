"""The classifier that WOAENet puts on top of each of its members."""

from collections.abc import Sequence

from flax import nnx
from jaxtyping import Array, ArrayLike, Float

from jaxmed.models.layers.population import (
    Activation,
    Dense,
    Dropout,
    ExampleKeys,
    Initializer,
    Logits,
    fan_in_uniform,
)
from jaxmed.models.saliency import mark


class DenseHead(nnx.Module):
    """Dense, activation, dropout, dense. ``shape`` is that of one example; the output is logits."""

    def __init__(
        self,
        shape: Sequence[int],
        classes: int,
        *,
        units: int = 256,
        dropout: ArrayLike = 0.3,
        activation: str | ArrayLike = "relu",
        draw: Initializer = fan_in_uniform,
        rngs: nnx.Rngs,
    ) -> None:
        self.hidden = Dense(shape, units, draw, rngs=rngs)
        self.activation = Activation(activation)
        self.dropout = Dropout(dropout)
        self.output = Dense([units], classes, draw, rngs=rngs)

    def __call__(self, x: Float[Array, "batch ..."], keys: ExampleKeys = None) -> Logits:
        x = mark(x) if x.ndim > 2 else x
        return self.output(self.dropout(self.activation(self.hidden(x)), keys))
