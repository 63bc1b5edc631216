"""The vision transformer (Dosovitskiy et al. 2021), in which DINOv2 differs by its layer gains."""

import itertools
import math
import re

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from jaxmed.models.kernels.maps import Maps
from jaxmed.models.layers.frozen import Conv, zeros
from jaxmed.models.layers.norms import LayerNorm
from jaxmed.models.layers.transformer import EncoderBlock, Tokens


def _gelu(x: Array) -> Array:
    return x * (1 + jax.lax.erf(x * math.sqrt(0.5))) / 2


class ViT(nnx.Module):
    """Normalised images to their class token. The defaults are ViT-B/16's.

    Positions are learned on a ``grid`` of patches a side, and resampled for other image sizes.
    """

    def __init__(
        self,
        width: int = 768,
        heads: int = 12,
        patch: int = 16,
        grid: int = 14,
        *,
        depth: int = 12,
        scaled: bool = False,
        rngs: nnx.Rngs | None,
    ) -> None:
        self.patch_embed = Conv(3, width, patch, patch, padded=False, bias=True, rngs=rngs)
        self.cls_token, self.pos_embed = zeros(1, 1, width), zeros(1, 1 + grid**2, width)
        self.blocks = nnx.List(
            [
                EncoderBlock(width, heads, 4 * width, _gelu, scaled=scaled, rngs=rngs)
                for _ in range(depth)
            ]
        )
        self.norm, self.width, self.grid = LayerNorm(width), width, grid

    def __call__(self, x: Maps) -> Float[Array, "batch feature"]:
        x, (*blocks, last) = self._tokens(x), self.blocks
        for block in blocks:
            x = block(x)
        return self.norm(last(x, wanted=1)[:, 0])

    def levels(self, x: Maps) -> list[Tokens]:
        """Return the standardised tokens after a third, half, two thirds and all of the blocks."""
        outputs = [*itertools.accumulate(self.blocks, lambda x, f: f(x), initial=self._tokens(x))]
        return [jax.nn.standardize(outputs[len(self.blocks) * n // 6]) for n in (2, 3, 4, 6)]

    def _tokens(self, x: Maps) -> Tokens:
        x, positions = self.patch_embed(x), self.pos_embed[...]
        places = positions[0, 1:].reshape(self.grid, self.grid, self.width)
        x = x + jax.image.resize(places, x.shape[1:], "bicubic")
        first = jnp.broadcast_to(self.cls_token[...] + positions[:, :1], (len(x), 1, self.width))
        return jnp.concatenate([first, x.reshape(len(x), -1, self.width)], axis=1)


def vit_name(path: str) -> str:
    renames = {
        r"\.(qkv|proj)\.": r".attn.\1.",
        r"\.(fc\d)\.": r".mlp.\1.",
        r"\.ls\d$": r"\g<0>.gamma",
        r"^patch_embed": r"\g<0>.proj",
    }
    for ours, theirs in renames.items():
        path = re.sub(ours, theirs, path)
    return path
