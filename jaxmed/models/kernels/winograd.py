"""3 × 3 convolution by Winograd's minimal filtering (Lavin and Gray 2016).

A map is cut into tiles. A tile of 4 × 4 outputs takes 36 products for each channel and filter,
where the direct sum takes 144, and these are plain matrix products. In float32 the two agree to
about 3e-6. A kernel is transformed to the size of a tile's inputs, once if it is frozen.
"""

import functools
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxmed.models.kernels.maps import Maps

TransformedKernel = Float[Array, "place channel filter"]
Tiles = Float[Array, "place tiles channel"]

# A larger map goes through in bands, which stay in cache.
LARGE_NUMBERS, BAND_NUMBERS = 3_500_000, 250_000


class Transforms(NamedTuple):
    """In one dimension, outputs = ``output`` @ ((``kernel`` @ taps) * (``input`` @ inputs))."""

    input: np.ndarray
    kernel: np.ndarray
    output: np.ndarray


@functools.cache
def transforms(tile: int) -> Transforms:
    """Evaluate at a few small points and at infinity, and interpolate (Toom–Cook)."""
    points = np.array([0, 1, -1, 2, -2][: tile + 1], float)

    def evaluate(terms: int) -> np.ndarray:
        return np.vstack([np.vander(points, terms, increasing=True), np.eye(terms)[-1]])

    interpolate = np.linalg.inv(evaluate(tile + 2)).T
    unit = np.array([np.abs(row[np.abs(row) > 1e-9]).min() for row in interpolate])[:, None]
    return Transforms((interpolate / unit).round(9), evaluate(3) * unit, evaluate(tile).T)


def transform_kernel(kernel: Any, tile: int = 4) -> Any:
    """Take a kernel of NumPy's or of JAX's, and return the same kind."""
    flat = kernel.swapaxes(0, 1).reshape(9, -1)
    return (_kernel_matrix(tile) @ flat).reshape(-1, *kernel.shape[2:])


def tile_side(kernel: TransformedKernel) -> int:
    return math.isqrt(len(kernel)) - 2


@functools.partial(jax.jit, static_argnums=2)
def convolve(x: Maps, kernel: TransformedKernel, margin: int) -> Maps:
    tile = tile_side(kernel)
    height, width = (side + 2 * margin - 2 for side in x.shape[1:3])
    rows = -(-height // tile)
    numbers = len(x) * height * width * sum(kernel.shape[1:])
    most = numbers // BAND_NUMBERS if numbers > LARGE_NUMBERS else 1
    bands = max(n for n in range(1, most + 1) if rows % n == 0)
    x = _padded(x, margin, tile)

    def band(number: Array | int) -> Float[Array, "batch row tile column tile filter"]:
        part = lax.dynamic_slice_in_dim(x, number * rows // bands, rows // bands + 1, axis=1)
        return _outputs(_inputs(part) @ kernel, (len(x), rows // bands, x.shape[3] - 1))

    y = band(0) if bands == 1 else lax.map(band, jnp.arange(bands)).swapaxes(0, 1)
    return y.reshape(len(x), rows * tile, -1, kernel.shape[-1])[:, :height, :width]


def kernel_gradient(x: Maps, cotangent: Maps, margin: int, tile: int = 4) -> Array:
    """Return the gradient of the 3 × 3 kernel, given that of the outputs."""
    x = _padded(x, margin, tile)
    _, rows, _, columns, _, _ = x.shape
    _, height, width, _ = cotangent.shape
    missing = (0, (rows - 1) * tile - height), (0, (columns - 1) * tile - width)
    cotangent = lax.optimization_barrier(jnp.pad(cotangent, [(0, 0), *missing, (0, 0)]))
    cotangent = cotangent.reshape(len(x), rows - 1, tile, columns - 1, tile, -1)
    back = transforms(tile).output.T
    half = _mix(back, jnp.unstack(cotangent, axis=2))
    tiles = _mix(back, jnp.unstack(half, axis=4)).reshape((tile + 2) ** 2, -1, cotangent.shape[-1])
    products = _inputs(x).mT @ tiles
    taps = _kernel_matrix(tile).T @ products.reshape(len(products), -1)
    return taps.reshape(3, 3, *products.shape[1:]).swapaxes(0, 1)


def _kernel_matrix(tile: int) -> np.ndarray:
    return np.kron(*[transforms(tile).kernel] * 2).astype(np.float32)


def _padded(x: Maps, margin: int, tile: int) -> Float[Array, "batch row tile column tile channel"]:
    """Cut into tiles, with one row and one column of them to spare for the overlap."""
    rows, columns = (-(-(side + 2 * margin - 2) // tile) + 1 for side in x.shape[1:3])
    ends = [
        (margin, n * tile - side - margin)
        for n, side in [(rows, x.shape[1]), (columns, x.shape[2])]
    ]
    x = lax.optimization_barrier(jnp.pad(x, [(0, 0), *ends, (0, 0)]))
    return x.reshape(len(x), rows, tile, columns, tile, -1)


def _inputs(x: Float[Array, "batch row tile column tile channel"]) -> Tiles:
    _, rows, tile, columns, _, channels = x.shape
    places, matrix = [divmod(i, tile) for i in range(tile + 2)], transforms(tile).input
    half = _mix(matrix, [x[:, far : rows - 1 + far, near] for far, near in places])
    whole = _mix(matrix, [half[:, :, :, far : columns - 1 + far, near] for far, near in places])
    return whole.reshape(len(places) ** 2, -1, channels)


def _outputs(products: Tiles, grid: tuple[int, int, int]) -> Array:
    side = math.isqrt(len(products))
    matrix = transforms(side - 2).output
    half = _mix(matrix, jnp.unstack(products.reshape(side, side, *grid, -1)), axis=4)
    return _mix(matrix, jnp.unstack(half), axis=2)


def _mix(matrix: Iterable[Sequence[float]], parts: Sequence[Array], axis: int = 0) -> Array:
    """Multiply by a small sparse matrix as sums of whole arrays, in a loop of their own."""

    def weigh(row: Sequence[float]) -> Array:
        pairs = zip(row, parts, strict=True)
        terms = (part if c == 1 else lax.mul(part, part.dtype.type(c)) for c, part in pairs if c)
        return functools.reduce(lax.add, terms)

    return lax.optimization_barrier(jnp.stack([*map(weigh, matrix)], axis))
