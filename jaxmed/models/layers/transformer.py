"""The transformer encoder block, with its norms before attention and feed-forward."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from jaxmed.errors import JaxmedError
from jaxmed.models.layers.frozen import Linear
from jaxmed.models.layers.norms import LayerNorm
from jaxmed.models.saliency import mark

Tokens = Float[Array, "batch token width"]


class EncoderBlock(nnx.Module):
    """``scaled`` gives each residual branch a learned gain for each channel, as in DINOv2."""

    def __init__(
        self,
        width: int,
        heads: int,
        hidden: int,
        activation: Callable[[Array], Array],
        *,
        scaled: bool = False,
        rngs: nnx.Rngs | None,
    ) -> None:
        if width % heads:
            raise JaxmedError(f"a width of {width} does not divide among {heads} heads")
        self.norm1, self.norm2 = LayerNorm(width), LayerNorm(width)
        self.qkv, self.proj = Linear(width, 3 * width, rngs=rngs), Linear(width, width, rngs=rngs)
        self.fc1, self.fc2 = Linear(width, hidden, rngs=rngs), Linear(hidden, width, rngs=rngs)
        self.ls1 = nnx.Param(np.ones(width, np.float32)) if scaled else None
        self.ls2 = nnx.Param(np.ones(width, np.float32)) if scaled else None
        self.heads, self.activation = heads, activation

    def __call__(self, x: Tokens, wanted: int | None = None) -> Float[Array, "batch wanted width"]:
        """Return only the first ``wanted`` tokens, if given. They still attend to all."""
        batch, tokens, _ = x.shape
        normed = self.norm1(x) if wanted is None else mark(self.norm1(x))
        parts = self.qkv(normed).reshape(batch, tokens, 3, self.heads, -1)
        query, key, value = parts.transpose(2, 0, 3, 1, 4)
        x, query = x[:, :wanted], query[:, :, :wanted] * query.shape[-1] ** -0.5
        attended = jax.nn.softmax(query @ key.mT) @ value
        x = x + _gain(self.proj(attended.swapaxes(1, 2).reshape(x.shape)), self.ls1)
        return x + _gain(self.fc2(self.activation(self.fc1(self.norm2(x)))), self.ls2)


def _gain(x: Tokens, gain: nnx.Param | None) -> Tokens:
    return x if gain is None else jnp.multiply(x, gain[...])
