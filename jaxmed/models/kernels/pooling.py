"""Pooling in the forms that XLA runs fast on a CPU."""

import itertools

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int8

from jaxmed.models.kernels.maps import Maps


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


def _window_max_backward(winners: Winners, cotangent: Maps) -> tuple[Windows]:
    corners = jnp.arange(4, dtype=jnp.int8).reshape(2, 1, 2, 1)
    return (jnp.where(winners[:, :, None, :, None] == corners, cotangent[:, :, None, :, None], 0),)


_window_max.defvjp(_window_max_forward, _window_max_backward)
