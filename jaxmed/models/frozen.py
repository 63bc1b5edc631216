"""The layers that pretrained convolutional trunks are made of, with PyTorch's conventions.

With ``rngs=None`` kernels are blank, for a checkpoint to fill. That takes milliseconds, where
tracing a deep trunk's random start only to learn its shapes takes seconds.
"""

import numpy as np
from flax import nnx
from jax import lax

from jaxmed.models.convolution import Maps, depthwise
from jaxmed.models.layers import fan_in_uniform


def _kernel(shape: tuple[int, ...], rngs: nnx.Rngs | None) -> nnx.Param:
    return nnx.Param(
        np.zeros(shape, np.float32) if rngs is None else fan_in_uniform(rngs.params(), shape)
    )


class Conv(nnx.Module):
    """A square convolution without bias. It pads both sides evenly at any stride."""

    def __init__(
        self, channels: int, filters: int, size: int = 1, stride: int = 1, *, rngs: nnx.Rngs | None
    ) -> None:
        self.kernel = _kernel((size, size, channels, filters), rngs)
        self.stride = stride

    def __call__(self, x: Maps) -> Maps:
        kernel = self.kernel[...]
        if len(kernel) == 1 and self.stride == 1:
            return (x.reshape(-1, x.shape[-1]) @ kernel[0, 0]).reshape(*x.shape[:-1], -1)
        return lax.conv_general_dilated(
            x,
            kernel,
            (self.stride, self.stride),
            [(len(kernel) // 2, len(kernel) // 2)] * 2,
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
        )


class Depthwise(nnx.Module):
    """A 3 × 3 convolution of each channel alone."""

    def __init__(self, channels: int, stride: int, *, rngs: nnx.Rngs | None) -> None:
        self.kernel = _kernel((3, 3, 1, channels), rngs)
        self.stride = stride

    def __call__(self, x: Maps) -> Maps:
        return depthwise(x, self.kernel[...], self.stride)


class FrozenNorm(nnx.Module):
    """Batch normalisation that always uses its stored statistics."""

    def __init__(self, channels: int) -> None:
        self.scale = nnx.Param(np.ones(channels, np.float32))
        self.bias = nnx.Param(np.zeros(channels, np.float32))
        self.mean = nnx.BatchStat(np.zeros(channels, np.float32))
        self.var = nnx.BatchStat(np.ones(channels, np.float32))

    def __call__(self, x: Maps) -> Maps:
        gain = self.scale[...] * lax.rsqrt(self.var[...] + 1e-5)
        return x * gain + (self.bias[...] - self.mean[...] * gain)
