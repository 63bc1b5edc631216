"""The layers that pretrained trunks are made of, with PyTorch's conventions.

With ``rngs=None`` kernels are blank, for a checkpoint to fill. That takes milliseconds, where
tracing a deep trunk's random start only to learn its shapes takes seconds.
"""

from typing import Any

import jax
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from jaxmed.models.kernels.convolution import convolve, depthwise, transform
from jaxmed.models.kernels.maps import Maps, everywhere
from jaxmed.models.kernels.portable import project
from jaxmed.models.layers.population import fan_in_uniform
from jaxmed.models.weights import M


def zeros(*shape: int) -> nnx.Param:
    return nnx.Param(np.zeros(shape, np.float32))


def _kernel(shape: tuple[int, ...], rngs: nnx.Rngs | None) -> nnx.Param:
    return zeros(*shape) if rngs is None else nnx.Param(fan_in_uniform(rngs.params(), shape))


class Conv(nnx.Module):
    """A convolution whose ``size`` is a side, or rows and columns.

    ``tile`` is for ``freeze``. A small one suits a layer with many weights and a small map.
    """

    def __init__(
        self,
        channels: int,
        filters: int,
        size: int | tuple[int, int] = 1,
        stride: int = 1,
        *,
        padded: bool = True,
        bias: bool = False,
        tile: int = 4,
        rngs: nnx.Rngs | None,
    ) -> None:
        window = (size, size) if isinstance(size, int) else size
        self.kernel = _kernel((*window, channels, filters), rngs)
        self.bias = zeros(filters) if bias else None
        self.stride, self.padded, self.tile = stride, padded, tile
        self.transformed: Any = nnx.data(None)

    def __call__(self, x: Maps) -> Maps:
        x = convolve(x, self.kernel[...], self.stride, self.padded, self.transformed)
        return x if self.bias is None else x + everywhere(self.bias[...], x)


def freeze(module: M) -> M:
    """Return a copy that is faster for inference, and whose convolutions must not be trained."""
    frozen = jax.tree.map(lambda leaf: leaf, module)
    for _, layer in nnx.iter_modules(frozen):
        if isinstance(layer, Conv):
            layer.transformed = transform(layer.kernel.get_value(), layer.stride, layer.tile)
    return frozen


class Depthwise(nnx.Module):
    """A 3 × 3 convolution of each channel alone."""

    def __init__(self, channels: int, stride: int, *, rngs: nnx.Rngs | None) -> None:
        self.kernel = _kernel((3, 3, 1, channels), rngs)
        self.stride = stride

    def __call__(self, x: Maps) -> Maps:
        return depthwise(x, self.kernel[...], self.stride)


class Linear(nnx.Module):
    """A dense layer on the last axis."""

    def __init__(self, inner: int, outer: int, *, rngs: nnx.Rngs | None) -> None:
        self.kernel, self.bias = _kernel((inner, outer), rngs), zeros(outer)

    def __call__(self, x: Float[Array, "... inner"]) -> Float[Array, "... outer"]:
        return project(x, self.kernel[...]) + self.bias[...]
