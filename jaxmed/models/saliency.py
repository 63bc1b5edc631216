"""Grad-CAM for any module that marks its maps."""

import math
from collections.abc import Callable
from contextvars import ContextVar

import jax
import jax.numpy as jnp
from jax.scipy.ndimage import map_coordinates
from jaxtyping import Array, Float

Hook = Callable[[Array, float], Array]

_hook: ContextVar[Hook] = ContextVar("hook", default=lambda maps, _: maps)


def mark(maps: Float[Array, "batch ... channel"], centre: float = 0.5) -> Array:
    """Return ``maps`` as they are, and let ``grad_cam`` read them.

    Tokens are taken as a square of patches, after any class token. ``centre`` is where in its cell
    of the image a place looks: 0, the corner, after a chain of padded convolutions at stride 2.
    """
    return _hook.get()(maps, centre)


def grad_cam(evidence: Callable[[], Array], side: int) -> Float[Array, "batch side side"]:
    """Return how much each place adds to ``evidence``, summed over the maps that it marks.

    Activation and gradient are multiplied place by place (Draelos and Carin 2020). Under average
    pooling that is plain Grad-CAM, and it stays faithful under a flattening or a maximum.
    """

    def run(nudges: list[Array]) -> tuple[Array, list[tuple[Array, float]]]:
        seen: list[tuple[Array, float]] = []

        def hook(maps: Array, centre: float) -> Array:
            seen.append((maps, centre))
            return maps + nudges[len(seen) - 1] if nudges else maps

        token = _hook.set(hook)
        try:
            return evidence(), seen
        finally:
            _hook.reset(token)

    nothing = [jnp.zeros(maps.shape, maps.dtype) for maps, _ in jax.eval_shape(run, [])[1]]
    slopes, seen = jax.grad(run, has_aux=True)(nothing)
    shares = [
        _spread((slope * maps).sum(axis=-1), centre, side)
        for slope, (maps, centre) in zip(slopes, seen, strict=True)
    ]
    return jnp.stack(shares).sum(axis=0)


def _spread(shares: Array, centre: float, side: int) -> Float[Array, "batch side side"]:
    """Interpolate each place's share over the image, so that their sum becomes the mean."""
    if shares.ndim == 2:
        across = math.isqrt(shares.shape[1])
        shares = shares[:, -(across**2) :].reshape(-1, across, across)
    axes = ((jnp.arange(side) + 0.5) * cells / side - centre for cells in shares.shape[1:])
    grid = jnp.meshgrid(*axes, indexing="ij")
    return jax.vmap(lambda own: own.size * map_coordinates(own, grid, 1, "nearest"))(shares)
