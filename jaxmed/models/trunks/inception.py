"""InceptionV3 (Szegedy et al. 2016), without its classifiers, in the checkpoint's own names."""

from collections.abc import Mapping
from typing import NamedTuple

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from jaxmed.models.kernels.convolution import depthwise
from jaxmed.models.kernels.maps import Maps
from jaxmed.models.kernels.pooling import overlapping_pool
from jaxmed.models.layers.frozen import Conv
from jaxmed.models.layers.norms import FrozenNorm
from jaxmed.models.saliency import mark


class Layer(NamedTuple):
    """A convolution. Those that stride are not padded."""

    filters: int
    size: int | tuple[int, int] = 1
    stride: int = 1


WIDE, TALL = (1, 7), (7, 1)

# A branch is a chain of layers. A step with two layers runs both and joins their maps.
Branches = Mapping[str, list[Layer | tuple[Layer, Layer]]]


def _squares(pooled: int) -> Branches:
    return {
        "branch1x1": [Layer(64)],
        "branch5x5": [Layer(48), Layer(64, 5)],
        "branch3x3dbl": [Layer(64), Layer(96, 3), Layer(96, 3)],
        "branch_pool": [Layer(pooled)],
    }


def _strips(inner: int) -> Branches:
    twice = [Layer(inner, size) for size in (1, TALL, WIDE, TALL)]
    return {
        "branch1x1": [Layer(192)],
        "branch7x7": [Layer(inner), Layer(inner, WIDE), Layer(192, TALL)],
        "branch7x7dbl": [*twice, Layer(192, WIDE)],
        "branch_pool": [Layer(192)],
    }


FORK = (Layer(384, (1, 3)), Layer(384, (3, 1)))
FORKS: Branches = {
    "branch1x1": [Layer(320)],
    "branch3x3": [Layer(384), FORK],
    "branch3x3dbl": [Layer(448), Layer(384, 3), FORK],
    "branch_pool": [Layer(192)],
}
MIXED: dict[str, Branches] = {
    "5b": _squares(32),
    "5c": _squares(64),
    "5d": _squares(64),
    "6a": {
        "branch3x3": [Layer(384, 3, 2)],
        "branch3x3dbl": [Layer(64), Layer(96, 3), Layer(96, 3, 2)],
    },
    "6b": _strips(128),
    "6c": _strips(160),
    "6d": _strips(160),
    "6e": _strips(192),
    "7a": {
        "branch3x3": [Layer(192), Layer(320, 3, 2)],
        "branch7x7x3": [Layer(192), Layer(192, WIDE), Layer(192, TALL), Layer(192, 3, 2)],
    },
    "7b": FORKS,
    "7c": FORKS,
}


class InceptionV3(nnx.Module):
    """Normalised images of at least 75 px to 2,048 pooled features."""

    def __init__(self, *, rngs: nnx.Rngs | None) -> None:
        self.Conv2d_1a_3x3 = Unit(3, Layer(32, 3, 2), rngs=rngs)
        self.Conv2d_2a_3x3 = Unit(32, Layer(32, 3), padded=False, rngs=rngs)
        self.Conv2d_2b_3x3 = Unit(32, Layer(64, 3), rngs=rngs)
        self.Conv2d_3b_1x1 = Unit(64, Layer(80), rngs=rngs)
        self.Conv2d_4a_3x3 = Unit(80, Layer(192, 3), padded=False, rngs=rngs)
        self.width = 192
        for name, branches in MIXED.items():
            mixed = Mixed(self.width, branches, rngs=rngs)
            setattr(self, f"Mixed_{name}", mixed)
            self.width = mixed.filters

    def __call__(self, x: Maps) -> Float[Array, "batch 2048"]:
        x = overlapping_pool(self.Conv2d_2b_3x3(self.Conv2d_2a_3x3(self.Conv2d_1a_3x3(x))), 0)
        x = overlapping_pool(self.Conv2d_4a_3x3(self.Conv2d_3b_1x1(x)), 0)
        for name in MIXED:
            x = getattr(self, f"Mixed_{name}")(x)
        return mark(x).mean(axis=(1, 2))


class Unit(nnx.Module):
    def __init__(
        self, channels: int, layer: Layer, *, padded: bool = True, rngs: nnx.Rngs | None
    ) -> None:
        self.conv = Conv(channels, *layer, padded=padded and layer.stride == 1, rngs=rngs)
        self.bn = FrozenNorm(layer.filters, epsilon=1e-3)

    def __call__(self, x: Maps, blur: bool = False) -> Maps:
        """``blur`` averages 3 × 3 windows first. That commutes with a 1 × 1 convolution."""
        x = self.conv(x)
        if blur:
            x = depthwise(x, jnp.full((3, 3, 1, x.shape[-1]), 1 / 9, x.dtype), 1)
        return nnx.relu(self.bn(x))


class Mixed(nnx.Module):
    """Branches side by side. A block without a pooling branch halves its maps."""

    def __init__(self, channels: int, branches: Branches, *, rngs: nnx.Rngs | None) -> None:
        self.halves = "branch_pool" not in branches
        self.filters, chains = channels if self.halves else 0, []
        for branch, steps in branches.items():
            inputs, chain = channels, []
            for number, step in enumerate(steps, start=1):
                name = f"{branch}_{number}" if len(steps) > 1 else branch
                layers = (
                    {name: step}
                    if isinstance(step, Layer)
                    else {f"{name}a": step[0], f"{name}b": step[1]}
                )
                for key, layer in layers.items():
                    setattr(self, key, Unit(inputs, layer, rngs=rngs))
                inputs = sum(layer.filters for layer in layers.values())
                chain.append(tuple(layers))
            self.filters += inputs
            chains.append(tuple(chain))
        self.chains = tuple(chains)

    def __call__(self, x: Maps) -> Maps:
        outputs = []
        for chain in self.chains:
            y = x
            for step in chain:
                y = jnp.concatenate(
                    [getattr(self, name)(y, name == "branch_pool") for name in step], axis=-1
                )
            outputs.append(y)
        if self.halves:
            outputs.append(overlapping_pool(x, 0))
        return jnp.concatenate(outputs, axis=-1)
