"""The classifier that WOAENet puts on top of each of its members."""

from collections.abc import Sequence

from flax import nnx
from jaxtyping import Array, ArrayLike, Float, Key

from jaxmed.models.layers import Activation, Dense, Dropout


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
        rngs: nnx.Rngs,
    ) -> None:
        self.hidden = Dense(shape, units, rngs=rngs)
        self.activation = Activation(activation)
        self.dropout = Dropout(dropout)
        self.output = Dense([units], classes, rngs=rngs)

    def __call__(
        self, x: Float[Array, "batch ..."], keys: Key[Array, " batch"] | None = None
    ) -> Float[Array, "batch class"]:
        return self.output(self.dropout(self.activation(self.hidden(x)), keys))
