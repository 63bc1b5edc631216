"""Grad-CAM for any module that marks its maps."""

import math
from collections.abc import Callable
from contextvars import ContextVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

Hook = Callable[[Array], Array]

_hook: ContextVar[Hook] = ContextVar("hook", default=lambda maps: maps)


def mark(maps: Float[Array, "batch ... channel"]) -> Float[Array, "batch ... channel"]:
    """Return ``maps`` as they are, and let ``grad_cam`` read them.

    Tokens are taken as a square of patches, after any class token.
    """
    return _hook.get()(maps)


def grad_cam(
    evidence: Callable[[], Float[Array, ""]], side: int
) -> Float[Array, "batch side side"]:
    """Return how much each place adds to ``evidence``, summed over the maps that it marks.

    Activation and gradient are multiplied place by place (Draelos and Carin 2020). Under average
    pooling that is plain Grad-CAM, and it stays faithful under a flattening or a maximum.
    """

    def run(nudges: list[Array]) -> tuple[Array, list[Array]]:
        seen: list[Array] = []

        def hook(maps: Array) -> Array:
            seen.append(maps)
            return maps + nudges[len(seen) - 1] if nudges else maps

        token = _hook.set(hook)
        try:
            return evidence(), seen
        finally:
            _hook.reset(token)

    nothing = [jnp.zeros(maps.shape, maps.dtype) for maps in jax.eval_shape(run, [])[1]]
    slopes, seen = jax.grad(run, has_aux=True)(nothing)
    shares = (
        _square((slope * maps).sum(axis=-1)) for slope, maps in zip(slopes, seen, strict=True)
    )
    return jnp.stack(
        [jax.image.resize(s, (len(s), side, side), "bilinear") * s[0].size for s in shares]
    ).sum(axis=0)


def _square(places: Array) -> Float[Array, "batch height width"]:
    if places.ndim == 3:
        return places
    side = math.isqrt(places.shape[1])
    return places[:, -(side**2) :].reshape(-1, side, side)
