"""Convolution and pooling in the forms that XLA runs fast on a CPU. Images are channels-last."""

import itertools

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int8

Maps = Float[Array, "batch height width channel"]
Kernel = Float[Array, "size size channel filter"]


def _correlate(x: Maps, kernel: Kernel, padding: int) -> Maps:
    return lax.conv_general_dilated(
        x, kernel, (1, 1), [(padding, padding)] * 2, dimension_numbers=("NHWC", "HWIO", "NHWC")
    )


@jax.custom_vjp
def convolve(x: Maps, kernel: Kernel) -> Maps:
    """Apply a same-padded convolution with an odd, square kernel.

    Inside a loop, XLA's CPU backend has a fast path for one axis order only, and JAX's own
    gradients use two others, some fifty times slower. Ours transpose to that one order.
    """
    return _correlate(x, kernel, len(kernel) // 2)


def _convolve_backward(saved: tuple[Maps, Kernel], slope: Maps) -> tuple[Maps, Kernel]:
    x, kernel = saved
    padding = len(kernel) // 2
    by_input = _correlate(slope, kernel[::-1, ::-1].swapaxes(2, 3), padding)
    by_kernel = _correlate(x.transpose(3, 1, 2, 0), slope.transpose(1, 2, 0, 3), padding)
    return by_input, by_kernel.transpose(1, 2, 0, 3)


convolve.defvjp(lambda x, kernel: (convolve(x, kernel), (x, kernel)), _convolve_backward)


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
    batch, height, width, channels = x.shape
    x = x[:, : height // 2 * 2, : width // 2 * 2]
    return _window_max(x.reshape(batch, height // 2, 2, width // 2, 2, channels))


Windows = Float[Array, "batch height 2 width 2 channel"]
Winners = Int8[Array, "batch height width channel"]


@jax.custom_vjp
def _window_max(windows: Windows) -> Maps:
    return _window_max_forward(windows)[0]


def _window_max_forward(windows: Windows) -> tuple[Maps, Winners]:
    """Keep one byte a window for the gradient: which corner came first."""
    a, b, c, d = (windows[:, :, i, :, j] for i, j in itertools.product(range(2), repeat=2))
    top = jnp.maximum(jnp.maximum(a, b), jnp.maximum(c, d))
    winners = jnp.where(a == top, 0, jnp.where(b == top, 1, jnp.where(c == top, 2, 3)))
    return top, winners.astype(jnp.int8)


def _window_max_backward(winners: Winners, slope: Maps) -> tuple[Windows]:
    corners = jnp.arange(4, dtype=jnp.int8).reshape(2, 1, 2, 1)
    return (jnp.where(winners[:, :, None, :, None] == corners, slope[:, :, None, :, None], 0),)


_window_max.defvjp(_window_max_forward, _window_max_backward)
