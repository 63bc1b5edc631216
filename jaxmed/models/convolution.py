"""Convolution, in whichever form suits the device and the shapes."""

import functools
import itertools
import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jaxmed import hardware
from jaxmed.models import winograd
from jaxmed.models.maps import Maps, everywhere

Kernel = Float[Array, "rows columns channel filter"]
Margins = Sequence[tuple[int, int]]
Saved = tuple[Maps, Kernel]

# Winograd's form takes a third of a second to compile, and gains nothing on thin maps or few tiles.
WINOGRAD_PRODUCTS, WINOGRAD_CHANNELS, WINOGRAD_PLACES = 150_000_000, 24, 1024

# Under vmap, XLA's own convolution becomes a grouped one, and a matrix product a batched one.
# Within ``with form(name):`` every convolution is traced in that one way.
FORMS = ("grouped", "products")
form = jax.make_user_context(None)

_correlate = functools.partial(lax.conv_general_dilated, dimension_numbers=("NHWC", "HWIO", "NHWC"))


def convolve(x: Maps, kernel: Kernel, stride: int = 1, padded: bool = True) -> Maps:
    """Convolve. If ``padded``, every side gets half a kernel of zeros, as in PyTorch."""
    margins, size = _margins(kernel, padded), max(kernel.shape[:2])
    # XLA's CPU kernel is slow on colour images, and 100 times slower on a map within one window.
    awkward = (x.shape[-1] <= 4 and size <= 5) or (size <= 7 and min(x.shape[1:3]) <= size * stride)
    free, kernel = form.value is None and hardware.on_cpu(), kernel.astype(x.dtype)
    if form.value == "products" or (free and awkward):
        return _by_patches(x, kernel, stride, margins)
    if free:
        return _on_cpu(x, kernel, stride, padded)
    return _correlate(x, kernel, (stride, stride), margins)


def depthwise(x: Maps, kernel: Float[Array, "size size 1 channel"], stride: int) -> Maps:
    """Convolve each channel alone, as shifted multiply-adds. Pads evenly, as PyTorch does."""
    size, x = len(kernel), jnp.pad(x, [(0, 0), *_margins(kernel, True), (0, 0)])
    windows = (w for row in _shifts(x, size, stride, 1) for w in _shifts(row, size, stride, 2))
    taps = itertools.chain.from_iterable(kernel[:, :, 0])
    first, *others = (w * everywhere(tap, w) for w, tap in zip(windows, taps, strict=True))
    return sum(others, start=first)


def _by_patches(x: Maps, kernel: Kernel, stride: int, margins: Margins) -> Maps:
    x = jnp.pad(x, [(0, 0), *margins, (0, 0)])
    for axis in (2, 1):
        shifts = _shifts(lax.optimization_barrier(x), kernel.shape[axis - 1], stride, axis)
        x = jnp.concatenate(shifts, axis=-1)
    products = x.reshape(-1, x.shape[-1]) @ kernel.reshape(x.shape[-1], -1)
    return products.reshape(*x.shape[:3], -1)


def _shifts(x: Maps, size: int, stride: int, axis: int) -> list[Maps]:
    """Return what each tap of a window reads, along one axis."""
    span = x.shape[axis] - size + 1
    return [lax.slice_in_dim(x, tap, tap + span, stride, axis) for tap in range(size)]


@functools.partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def _on_cpu(x: Maps, kernel: Kernel, stride: int, padded: bool) -> Maps:
    """Inside a loop, XLA's CPU backend has a fast path for one axis order only.

    JAX's own gradients use two others, some fifty times slower. Ours transpose to that one order.
    """
    if _suits_winograd(x, kernel, stride):
        return winograd.convolve(x, winograd.spread(kernel), int(padded))
    return _correlate(x, kernel, (stride, stride), _margins(kernel, padded))


def _forward(x: Maps, kernel: Kernel, stride: int, padded: bool) -> tuple[Maps, Saved]:
    return _on_cpu(x, kernel, stride, padded), (x, kernel)


def _backward(stride: int, padded: bool, saved: Saved, slope: Maps) -> Saved:
    x, kernel = saved
    turned = kernel[::-1, ::-1].swapaxes(2, 3)
    if _suits_winograd(x, kernel, stride):
        by_input = winograd.convolve(slope, winograd.spread(turned), 2 - padded)
        return by_input, winograd.kernel_slope(x, slope, int(padded))
    margins, strides = _margins(kernel, padded), (stride, stride)
    spread = [
        (size - 1 - margin, size - 1 - margin + (side + 2 * margin - size) % stride)
        for side, size, (margin, _) in zip(x.shape[1:3], kernel.shape[:2], margins, strict=True)
    ]
    by_input = _correlate(slope, turned, (1, 1), spread, strides)
    by_kernel = _correlate(
        x.transpose(3, 1, 2, 0), slope.transpose(1, 2, 0, 3), (1, 1), margins, None, strides
    )
    return by_input, by_kernel.transpose(1, 2, 0, 3)[: kernel.shape[0], : kernel.shape[1]]


_on_cpu.defvjp(_forward, _backward)


def _suits_winograd(x: Maps, kernel: Kernel, stride: int) -> bool:
    places = math.prod(x.shape[:3])
    return (
        (*kernel.shape[:2], stride, x.dtype) == (3, 3, 1, jnp.float32)
        and min(kernel.shape[2:]) >= WINOGRAD_CHANNELS
        and places >= WINOGRAD_PLACES
        and places * kernel.size >= WINOGRAD_PRODUCTS
    )


def _margins(kernel: Kernel, padded: bool) -> Margins:
    return [(size // 2, size // 2) if padded else (0, 0) for size in kernel.shape[:2]]
