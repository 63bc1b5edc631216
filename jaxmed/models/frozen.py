"""The layers that pretrained trunks are made of, with PyTorch's conventions.

With ``rngs=None`` kernels are blank, for a checkpoint to fill. That takes milliseconds, where
tracing a deep trunk's random start only to learn its shapes takes seconds.
"""

from typing import Any

import jax
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from jaxmed.models import winograd
from jaxmed.models.convolution import WINOGRAD_CHANNELS, convolve, depthwise
from jaxmed.models.layers import fan_in_uniform
from jaxmed.models.maps import Maps, everywhere
from jaxmed.models.weights import M


def zeros(*shape: int) -> nnx.Param:
    return nnx.Param(np.zeros(shape, np.float32))


def _kernel(shape: tuple[int, ...], rngs: nnx.Rngs | None) -> nnx.Param:
    return zeros(*shape) if rngs is None else nnx.Param(fan_in_uniform(rngs.params(), shape))


def _project(x: Float[Array, "... inner"], kernel: Array) -> Float[Array, "... outer"]:
    return (x.reshape(-1, x.shape[-1]) @ kernel).reshape(*x.shape[:-1], -1)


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
        self.spread: Any = nnx.data(None)

    def __call__(self, x: Maps) -> Maps:
        kernel = self.kernel[...]
        if kernel.shape[:2] == (1, 1):
            x = _project(x[:, :: self.stride, :: self.stride], kernel[0, 0])
        elif self.spread is not None and min(x.shape[1:3]) > 2 * self.tile:
            x = winograd.convolve(x, self.spread, int(self.padded))
        else:
            x = convolve(x, kernel, self.stride, self.padded)
        return x if self.bias is None else x + everywhere(self.bias[...], x)


def freeze(module: M) -> M:
    """Return a copy that is faster on a CPU, and in which the 3 × 3 kernels no longer train."""
    frozen = jax.tree.map(lambda leaf: leaf, module)
    for _, layer in nnx.iter_modules(frozen):
        if isinstance(layer, Conv) and (*layer.kernel.shape[:2], layer.stride) == (3, 3, 1):
            kernel = np.asarray(layer.kernel.get_value())
            if min(kernel.shape[2:]) >= WINOGRAD_CHANNELS:
                layer.spread = jax.device_put(winograd.spread(kernel, layer.tile))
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
        return _project(x, self.kernel[...]) + self.bias[...]
