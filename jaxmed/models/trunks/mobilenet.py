"""MobileNetV2 (Sandler et al. 2018), without its classifier."""

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from jaxmed.models.kernels.maps import Maps
from jaxmed.models.layers.frozen import Conv, Depthwise
from jaxmed.models.layers.norms import FrozenNorm
from jaxmed.models.saliency import mark

# Filters, blocks and first stride of each stage after the first.
STAGES = ((24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1))


def relu6(x: Maps) -> Maps:
    return jnp.clip(x, 0, 6)


class MobileNetV2(nnx.Module):
    """Normalised images to 1,280 pooled features."""

    def __init__(self, *, rngs: nnx.Rngs | None) -> None:
        self.conv_stem = Conv(3, 32, size=3, stride=2, rngs=rngs)
        self.bn1 = FrozenNorm(32)
        stages: list[list[nnx.Module]] = [[Separable(32, 16, rngs=rngs)]]
        channels = 16
        for filters, blocks, stride in STAGES:
            first = InvertedResidual(channels, filters, stride, rngs=rngs)
            rest = [InvertedResidual(filters, filters, 1, rngs=rngs) for _ in range(blocks - 1)]
            stages.append([first, *rest])
            channels = filters
        self.blocks = nnx.List([nnx.List(stage) for stage in stages])
        self.conv_head = Conv(channels, 1280, rngs=rngs)
        self.bn2, self.width = FrozenNorm(1280), 1280

    def __call__(self, x: Maps) -> Float[Array, "batch 1280"]:
        x = relu6(self.bn1(self.conv_stem(x)))
        for stage in self.blocks:
            for block in stage:
                x = block(x)
        return mark(relu6(self.bn2(self.conv_head(x))), centre=0).mean(axis=(1, 2))


class Separable(nnx.Module):
    def __init__(self, channels: int, filters: int, *, rngs: nnx.Rngs | None) -> None:
        self.conv_dw = Depthwise(channels, 1, rngs=rngs)
        self.bn1 = FrozenNorm(channels)
        self.conv_pw = Conv(channels, filters, rngs=rngs)
        self.bn2 = FrozenNorm(filters)

    def __call__(self, x: Maps) -> Maps:
        return self.bn2(self.conv_pw(relu6(self.bn1(self.conv_dw(x)))))


class InvertedResidual(nnx.Module):
    def __init__(self, channels: int, filters: int, stride: int, *, rngs: nnx.Rngs | None) -> None:
        inner = 6 * channels
        self.conv_pw = Conv(channels, inner, rngs=rngs)
        self.bn1 = FrozenNorm(inner)
        self.conv_dw = Depthwise(inner, stride, rngs=rngs)
        self.bn2 = FrozenNorm(inner)
        self.conv_pwl = Conv(inner, filters, rngs=rngs)
        self.bn3 = FrozenNorm(filters)
        self.residual = stride == 1 and channels == filters

    def __call__(self, x: Maps) -> Maps:
        y = relu6(self.bn1(self.conv_pw(x)))
        y = relu6(self.bn2(self.conv_dw(y)))
        y = self.bn3(self.conv_pwl(y))
        return x + y if self.residual else y
