"""The layers that pretrained trunks are made of, with PyTorch's conventions.

With ``rngs=None`` kernels are blank, for a checkpoint to fill. That takes milliseconds, where
tracing a deep trunk's random start only to learn its shapes takes seconds.
"""

import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from jaxmed.models.convolution import Maps, convolve, depthwise
from jaxmed.models.layers import fan_in_uniform


def zeros(*shape: int) -> nnx.Param:
    return nnx.Param(np.zeros(shape, np.float32))


def _kernel(shape: tuple[int, ...], rngs: nnx.Rngs | None) -> nnx.Param:
    return zeros(*shape) if rngs is None else nnx.Param(fan_in_uniform(rngs.params(), shape))


def _project(x: Float[Array, "... inner"], kernel: Array) -> Float[Array, "... outer"]:
    return (x.reshape(-1, x.shape[-1]) @ kernel).reshape(*x.shape[:-1], -1)


class Conv(nnx.Module):
    """A convolution whose ``size`` is a side, or rows and columns."""

    def __init__(
        self,
        channels: int,
        filters: int,
        size: int | tuple[int, int] = 1,
        stride: int = 1,
        *,
        padded: bool = True,
        bias: bool = False,
        rngs: nnx.Rngs | None,
    ) -> None:
        window = (size, size) if isinstance(size, int) else size
        self.kernel = _kernel((*window, channels, filters), rngs)
        self.bias = zeros(filters) if bias else None
        self.stride, self.padded = stride, padded

    def __call__(self, x: Maps) -> Maps:
        kernel = self.kernel[...]
        if kernel.shape[:2] == (1, 1):
            x = _project(x[:, :: self.stride, :: self.stride], kernel[0, 0])
        else:
            x = convolve(x, kernel, self.stride, self.padded)
        return x if self.bias is None else x + self.bias[...]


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
