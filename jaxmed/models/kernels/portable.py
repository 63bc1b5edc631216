"""Two ways to compute a convolution that work on every platform."""

import functools
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxmed.models.kernels.maps import Maps

# A kernel is NumPy's while it is blank, before a checkpoint or a trace has replaced it.
Kernel = Float[Array | np.ndarray, "rows columns channel filter"]

correlate: Callable[..., Array] = functools.partial(
    lax.conv_general_dilated, dimension_numbers=("NHWC", "HWIO", "NHWC")
)


def by_patches(x: Maps, kernel: Kernel, stride: int, padded: bool) -> Maps:
    """Write out every window, and multiply them all by the kernel as one matrix."""
    x = jnp.pad(x, [(0, 0), *margins(kernel, padded), (0, 0)])
    for axis in (2, 1):
        taps = shifts(lax.optimization_barrier(x), kernel.shape[axis - 1], stride, axis)
        x = jnp.concatenate(taps, axis=-1)
    return project(x, kernel.reshape(x.shape[-1], -1))


def project(
    x: Float[Array, "... inner"], matrix: Float[Array | np.ndarray, "inner outer"]
) -> Float[Array, "... outer"]:
    return (x.reshape(-1, x.shape[-1]) @ matrix).reshape(*x.shape[:-1], -1)


def shifts(x: Maps, size: int, stride: int, axis: int) -> list[Maps]:
    """Return what each tap of a window reads, along one axis."""
    span = x.shape[axis] - size + 1
    return [lax.slice_in_dim(x, tap, tap + span, stride, axis) for tap in range(size)]


def margins(kernel: Kernel, padded: bool) -> list[tuple[int, int]]:
    return [(size // 2, size // 2) if padded else (0, 0) for size in kernel.shape[:2]]
