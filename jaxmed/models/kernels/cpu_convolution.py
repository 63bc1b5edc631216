"""Convolutions rewritten for XLA's CPU backend, each in the form that is fastest for its shapes.

They give the same numbers as XLA's own, to rounding. None of them may reach a GPU: its compiler
aborts on a strided slice that feeds a matrix product, as in ResNet18's shortcuts.
"""

import functools
import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxmed.models.kernels import winograd
from jaxmed.models.kernels.maps import Maps, everywhere
from jaxmed.models.kernels.portable import Kernel, by_patches, correlate, margins, project, shifts

Saved = tuple[Maps, Kernel]

# Winograd's form takes a third of a second to compile, and gains nothing on thin maps or few tiles.
WINOGRAD_PRODUCTS, WINOGRAD_CHANNELS, WINOGRAD_PLACES = 150_000_000, 24, 1024


def convolve(x: Maps, kernel: Kernel, stride: int, padded: bool, transformed: Array | None) -> Maps:
    size, side = max(kernel.shape[:2]), min(x.shape[1:3])
    if size == 1:
        return project(x[:, ::stride, ::stride], kernel[0, 0])
    if transformed is not None and side > 2 * winograd.tile_side(transformed):
        return winograd.convolve(x, transformed, int(padded))
    # XLA's kernel is slow on colour images, and 100 times slower on a map within one window.
    if (x.shape[-1] <= 4 and size <= 5) or (size <= 7 and side <= size * stride):
        return by_patches(x, kernel, stride, padded)
    return _large(x, kernel, stride, padded)


def depthwise(
    x: Maps, kernel: Float[Array | np.ndarray, "size size 1 channel"], stride: int
) -> Maps:
    """Add up shifted copies of the map, which is 100 times faster than XLA's grouped kernel."""
    size, x = len(kernel), jnp.pad(x, [(0, 0), *margins(kernel, True), (0, 0)])
    windows = (w for row in shifts(x, size, stride, 1) for w in shifts(row, size, stride, 2))
    taps = itertools.chain.from_iterable(kernel[:, :, 0])
    first, *others = (w * everywhere(tap, w) for w, tap in zip(windows, taps, strict=True))
    return sum(others, start=first)


def transform(kernel: Kernel, stride: int, tile: int) -> Array | None:
    """Return Winograd's transform of a frozen kernel, if it is one that gains by it."""
    if (*kernel.shape[:2], stride) != (3, 3, 1) or min(kernel.shape[2:]) < WINOGRAD_CHANNELS:
        return None
    return jax.device_put(winograd.transform_kernel(np.asarray(kernel), tile))


@functools.partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def _large(x: Maps, kernel: Kernel, stride: int, padded: bool) -> Maps:
    """Inside a loop, XLA's CPU backend has a fast path for one axis order only.

    JAX's own gradients use two others, some fifty times slower. Ours transpose to that one order.
    """
    if _suits_winograd(x, kernel, stride):
        return winograd.convolve(x, winograd.transform_kernel(kernel), int(padded))
    return correlate(x, kernel, (stride, stride), margins(kernel, padded))


def _forward(x: Maps, kernel: Kernel, stride: int, padded: bool) -> tuple[Maps, Saved]:
    return _large(x, kernel, stride, padded), (x, kernel)


def _backward(stride: int, padded: bool, saved: Saved, cotangent: Maps) -> Saved:
    x, kernel = saved
    turned = kernel[::-1, ::-1].swapaxes(2, 3)
    if _suits_winograd(x, kernel, stride):
        by_input = winograd.convolve(cotangent, winograd.transform_kernel(turned), 2 - padded)
        return by_input, winograd.kernel_gradient(x, cotangent, int(padded))
    padding, strides = margins(kernel, padded), (stride, stride)
    full = [
        (size - 1 - margin, size - 1 - margin + (side + 2 * margin - size) % stride)
        for side, size, (margin, _) in zip(x.shape[1:3], kernel.shape[:2], padding, strict=True)
    ]
    by_input = correlate(cotangent, turned, (1, 1), full, strides)
    by_kernel = correlate(
        x.transpose(3, 1, 2, 0), cotangent.transpose(1, 2, 0, 3), (1, 1), padding, None, strides
    )
    return by_input, by_kernel.transpose(1, 2, 0, 3)[: kernel.shape[0], : kernel.shape[1]]


_large.defvjp(_forward, _backward)


def _suits_winograd(x: Maps, kernel: Kernel, stride: int) -> bool:
    places = math.prod(x.shape[:3])
    return (
        (*kernel.shape[:2], stride, x.dtype) == (3, 3, 1, jnp.float32)
        and min(kernel.shape[2:]) >= WINOGRAD_CHANNELS
        and places >= WINOGRAD_PLACES
        and places * kernel.size >= WINOGRAD_PRODUCTS
    )
