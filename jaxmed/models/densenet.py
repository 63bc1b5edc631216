"""DenseNet121 (Huang et al. 2017), without its classifier."""

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from jaxmed.models.convolution import Maps
from jaxmed.models.frozen import Conv, FrozenNorm

DEPTHS = (6, 12, 24, 16)
GROWTH = 32


class DenseNet121(nnx.Module):
    """Normalised images to 1,024 pooled features."""

    def __init__(self, *, rngs: nnx.Rngs | None) -> None:
        channels = 2 * GROWTH
        self.conv0 = Conv(3, channels, size=7, stride=2, rngs=rngs)
        self.norm0 = FrozenNorm(channels)
        self.blocks: nnx.List[nnx.List[DenseLayer]] = nnx.List()
        self.transitions: nnx.List[Transition] = nnx.List()
        for depth in DEPTHS:
            if self.blocks:
                self.transitions.append(Transition(channels, rngs=rngs))
                channels //= 2
            layers = [DenseLayer(channels + i * GROWTH, rngs=rngs) for i in range(depth)]
            self.blocks.append(nnx.List(layers))
            channels += depth * GROWTH
        self.norm5 = FrozenNorm(channels)

    def __call__(self, x: Maps) -> Float[Array, "batch 1024"]:
        x = nnx.relu(self.norm0(self.conv0(x)))
        x = nnx.max_pool(x, (3, 3), strides=(2, 2), padding=((1, 1), (1, 1)))
        for index, block in enumerate(self.blocks):
            if index:
                x = self.transitions[index - 1](x)
            for layer in block:
                x = jnp.concatenate([x, layer(x)], axis=-1)
        return nnx.relu(self.norm5(x)).mean(axis=(1, 2))


class DenseLayer(nnx.Module):
    def __init__(self, channels: int, *, rngs: nnx.Rngs | None) -> None:
        self.norm1 = FrozenNorm(channels)
        self.conv1 = Conv(channels, 4 * GROWTH, rngs=rngs)
        self.norm2 = FrozenNorm(4 * GROWTH)
        self.conv2 = Conv(4 * GROWTH, GROWTH, size=3, rngs=rngs)

    def __call__(self, x: Maps) -> Maps:
        x = self.conv1(nnx.relu(self.norm1(x)))
        return self.conv2(nnx.relu(self.norm2(x)))


class Transition(nnx.Module):
    """Averaging commutes with a 1 × 1 convolution, so it goes first and saves three quarters."""

    def __init__(self, channels: int, *, rngs: nnx.Rngs | None) -> None:
        self.norm = FrozenNorm(channels)
        self.conv = Conv(channels, channels // 2, rngs=rngs)

    def __call__(self, x: Maps) -> Maps:
        return self.conv(nnx.avg_pool(nnx.relu(self.norm(x)), (2, 2), strides=(2, 2)))
