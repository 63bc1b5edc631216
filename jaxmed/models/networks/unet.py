"""A shallow U-Net autoencoder, and the DenseNet that reads its deepest maps."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import lax
from jaxtyping import ArrayLike

from jaxmed.models.kernels.maps import Maps
from jaxmed.models.kernels.pooling import max_pool
from jaxmed.models.layers.frozen import Conv
from jaxmed.models.layers.norms import BatchMask
from jaxmed.models.layers.population import ExampleKeys, Logits, Setting, check_side, uniform_each
from jaxmed.models.networks.densenet_bc import DenseNetBC


class UNetEncoder(nnx.Module):
    """Returns maps at full, half and quarter size. The last have ``features`` channels."""

    def __init__(self, channels: int, features: int, *, rngs: nnx.Rngs) -> None:
        widths = [
            (channels, features // 4),
            (features // 4, features // 2),
            (features // 2, features),
        ]
        self.convs = nnx.List([Conv(*pair, 3, bias=True, rngs=rngs) for pair in widths])

    def __call__(self, x: Maps) -> list[Maps]:
        levels: list[Maps] = []
        for conv in self.convs:
            levels.append(nnx.relu(conv(max_pool(levels[-1]) if levels else x)))
        return levels


class UNet(nnx.Module):
    """An autoencoder. It takes ``classes`` as every network does, and has no use for them.

    Skips would let it copy its input and leave the deepest maps empty. So, given keys, it adds
    normal ``noise`` to the input and drops each skip of each example at the rate ``dropout``.
    """

    def __init__(
        self,
        shape: Sequence[int],
        classes: int = 0,
        *,
        features: int = 32,
        noise: ArrayLike = 0.2,
        dropout: ArrayLike = 0.75,
        rngs: nnx.Rngs,
    ) -> None:
        check_side("the U-Net", shape, 4)
        self.encoder = UNetEncoder(shape[-1], features, rngs=rngs)
        widths = [(features, features // 2), (features // 2, features // 4)]
        self.ups = nnx.List([Conv(deep, 4 * skip, rngs=rngs) for deep, skip in widths])
        self.convs = nnx.List([Conv(2 * skip, skip, 3, bias=True, rngs=rngs) for _, skip in widths])
        self.output = Conv(features // 4, shape[-1], bias=True, rngs=rngs)
        self.noise, self.dropout = (Setting(jnp.asarray(v, jnp.float32)) for v in (noise, dropout))

    def __call__(self, x: Maps, keys: ExampleKeys = None) -> Maps:
        kept = jnp.ones((len(x), len(self.ups)), bool)
        if keys is not None:
            signed = 2 * uniform_each(keys, x.shape[1:], stream=1) - 1
            x = (x + self.noise[...] * 2**0.5 * lax.erf_inv(signed)).astype(x.dtype)
            kept = uniform_each(keys, kept.shape[1:], stream=2) >= self.dropout[...]
        *skips, x = self.encoder(x)
        for up, conv, skip, keep in zip(self.ups, self.convs, skips[::-1], kept.T, strict=True):
            skip = jnp.where(keep[:, None, None, None], skip, 0)
            x = nnx.relu(conv(jnp.concatenate([_unfold(up(x), skip.shape), skip], axis=-1)))
        return self.output(x)


class UNetDenseNet(nnx.Module):
    """A U-Net's encoder, then a DenseNet-BC on the ``kept`` channels of its deepest maps."""

    def __init__(
        self,
        shape: Sequence[int],
        classes: int,
        *,
        features: int = 32,
        kept: Sequence[int] | None = None,
        depths: Sequence[int] = (6, 6, 6),
        growth: int = 12,
        units: Sequence[int] = (),
        dropout: ArrayLike = 0.2,
        rngs: nnx.Rngs,
    ) -> None:
        height, width, channels = shape
        self.encoder = UNetEncoder(channels, features, rngs=rngs)
        self.kept = tuple(range(features) if kept is None else kept)
        deepest = (height // 4, width // 4, len(self.kept))
        self.densenet = DenseNetBC(
            deepest, classes, depths=depths, growth=growth, units=units, dropout=dropout, rngs=rngs
        )

    def __call__(self, x: Maps, keys: ExampleKeys = None, real: BatchMask = None) -> Logits:
        return self.densenet(self.encoder(x)[-1][..., np.array(self.kept)], keys, real)


def _unfold(x: Maps, shape: tuple[int, ...]) -> Maps:
    """Spread channels over 2 × 2 positions, which ends a transposed convolution, and pad."""
    batch, height, width, _ = x.shape
    x = x.reshape(batch, height, width, 2, 2, -1).swapaxes(2, 3)
    x = x.reshape(batch, 2 * height, 2 * width, -1)
    return jnp.pad(x, [(0, wanted - side) for wanted, side in zip(shape, x.shape, strict=True)])
