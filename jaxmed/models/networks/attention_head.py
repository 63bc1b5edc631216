"""A classifier that learns where to look among a frozen trunk's patches."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, ArrayLike, Float

from jaxmed.models.layers.frozen import Linear, zeros
from jaxmed.models.layers.population import Dropout, ExampleKeys, Logits, uniform_each
from jaxmed.models.saliency import mark


class AttentionHead(nnx.Module):
    """Pools patches by attention (Ilse et al. 2018), so that a mean cannot drown a small lesion.

    In training, ``dropout`` is the share of an example's channels that is dropped, and of its
    patches that is hidden.
    """

    def __init__(
        self,
        shape: Sequence[int],
        classes: int,
        *,
        width: int = 64,
        heads: int = 4,
        dropout: ArrayLike = 0.3,
        rngs: nnx.Rngs,
    ) -> None:
        patches, channels = shape
        self.embedding, self.positions = Linear(channels, width, rngs=rngs), zeros(patches, width)
        self.attention, self.dropout = Linear(width, heads, rngs=rngs), Dropout(dropout)
        self.output = Linear(heads * width, classes, rngs=rngs)

    def __call__(self, x: Float[Array, "batch patch channel"], keys: ExampleKeys = None) -> Logits:
        kept = jax.lax.optimization_barrier(self.dropout(jnp.ones_like(x[:, :1]), keys))
        x = mark(nnx.relu(self.embedding(x * kept) + self.positions[...]))
        interest = self.attention(x).mT
        if keys is not None:
            hidden = uniform_each(keys, (1, x.shape[1]), stream=1) < self.dropout.rate[...]
            interest = jnp.where(hidden, -1e4, interest)
        return self.output((jax.nn.softmax(interest) @ x).reshape(len(x), -1))
