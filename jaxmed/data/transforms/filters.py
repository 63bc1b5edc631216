"""Separable smoothing, as shifted multiply-adds."""

from collections.abc import Sequence

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

Planes = Float[Array, "height width *channel"]


def smooth(image: Planes, taps: Sequence[float], dilation: int = 1) -> Planes:
    """Take a weighted mean along the rows and then the columns, mirrored at the edges."""
    reach = len(taps) // 2 * dilation
    for axis, side in enumerate(image.shape[:2]):
        margins = [(reach, reach) if other == axis else (0, 0) for other in range(image.ndim)]
        padded = lax.optimization_barrier(jnp.pad(image, margins, mode="symmetric"))
        first, *others = (
            lax.slice_in_dim(padded, i * dilation, i * dilation + side, axis=axis)
            * (tap / sum(taps))
            for i, tap in enumerate(taps)
        )
        image = sum(others, start=first)
    return image
