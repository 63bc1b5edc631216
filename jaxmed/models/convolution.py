"""Convolution and pooling in the forms that XLA runs fast on a CPU. Images are channels-last."""

import functools
import itertools

import jax
import jax.numpy as jnp
from flax import nnx
from jax import lax
from jaxtyping import Array, Float, Int8

Maps = Float[Array, "batch height width channel"]
Kernel = Float[Array, "rows columns channel filter"]
Saved = tuple[Maps, Kernel]

_correlate = functools.partial(lax.conv_general_dilated, dimension_numbers=("NHWC", "HWIO", "NHWC"))


@functools.partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def convolve(x: Maps, kernel: Kernel, stride: int = 1, padded: bool = True) -> Maps:
    """Convolve. If ``padded``, every side gets half a kernel of zeros at any stride, as in PyTorch.

    Inside a loop, XLA's CPU backend has a fast path for one axis order only, and JAX's own
    gradients use two others, some fifty times slower. Ours transpose to that one order.
    """
    return _correlate(x, kernel, (stride, stride), _margins(kernel, padded))


def _convolve_forward(x: Maps, kernel: Kernel, stride: int, padded: bool) -> tuple[Maps, Saved]:
    return convolve(x, kernel, stride, padded), (x, kernel)


def _convolve_backward(stride: int, padded: bool, saved: Saved, slope: Maps) -> Saved:
    x, kernel = saved
    margins, strides = _margins(kernel, padded), (stride, stride)
    spread = [
        (size - 1 - margin, size - 1 - margin + (side + 2 * margin - size) % stride)
        for side, size, (margin, _) in zip(x.shape[1:3], kernel.shape[:2], margins, strict=True)
    ]
    by_input = _correlate(slope, kernel[::-1, ::-1].swapaxes(2, 3), (1, 1), spread, strides)
    by_kernel = _correlate(
        x.transpose(3, 1, 2, 0), slope.transpose(1, 2, 0, 3), (1, 1), margins, None, strides
    )
    return by_input, by_kernel.transpose(1, 2, 0, 3)[: kernel.shape[0], : kernel.shape[1]]


convolve.defvjp(_convolve_forward, _convolve_backward)


def _margins(kernel: Kernel, padded: bool) -> list[tuple[int, int]]:
    return [(size // 2, size // 2) if padded else (0, 0) for size in kernel.shape[:2]]


def depthwise(x: Maps, kernel: Float[Array, "size size 1 channel"], stride: int) -> Maps:
    """Convolve each channel alone, as shifted multiply-adds. Pads evenly, as PyTorch does."""
    size, (_, height, width, _) = len(kernel), x.shape
    x = jnp.pad(x, [(0, 0), *[(size // 2, size // 2)] * 2, (0, 0)])
    first, *others = (
        lax.slice(
            x, (0, i, j, 0), (len(x), i + height, j + width, x.shape[-1]), (1, stride, stride, 1)
        )
        * kernel[i, j, 0]
        for i, j in itertools.product(range(size), repeat=2)
    )
    return sum(others, start=first)


def max_pool(x: Maps) -> Maps:
    """Take the maximum of each 2 × 2 window. An odd last row or column is dropped."""
    return _window_max(_windows(x))


def mean_pool(x: Maps) -> Maps:
    """Take the mean of each 2 × 2 window. An odd last row or column is dropped."""
    a, b, c, d = _corners(_windows(x))
    return (a + b + c + d) / 4


def overlapping_pool(x: Maps, margin: int) -> Maps:
    """Take the maximum of every second 3 × 3 window."""
    return nnx.max_pool(x, (3, 3), strides=(2, 2), padding=[(margin, margin)] * 2)


Windows = Float[Array, "batch height 2 width 2 channel"]
Winners = Int8[Array, "batch height width channel"]


def _windows(x: Maps) -> Windows:
    batch, height, width, channels = x.shape
    x = x[:, : height // 2 * 2, : width // 2 * 2]
    return x.reshape(batch, height // 2, 2, width // 2, 2, channels)


def _corners(windows: Windows) -> list[Maps]:
    return [windows[:, :, i, :, j] for i, j in itertools.product(range(2), repeat=2)]


@jax.custom_vjp
def _window_max(windows: Windows) -> Maps:
    return _window_max_forward(windows)[0]


def _window_max_forward(windows: Windows) -> tuple[Maps, Winners]:
    """Keep one byte a window for the gradient: which corner came first."""
    a, b, c, d = _corners(windows)
    top = jnp.maximum(jnp.maximum(a, b), jnp.maximum(c, d))
    winners = jnp.where(a == top, 0, jnp.where(b == top, 1, jnp.where(c == top, 2, 3)))
    return top, winners.astype(jnp.int8)


def _window_max_backward(winners: Winners, slope: Maps) -> tuple[Windows]:
    corners = jnp.arange(4, dtype=jnp.int8).reshape(2, 1, 2, 1)
    return (jnp.where(winners[:, :, None, :, None] == corners, slope[:, :, None, :, None], 0),)


_window_max.defvjp(_window_max_forward, _window_max_backward)
