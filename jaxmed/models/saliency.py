"""Grad-CAM for any module that marks its maps."""

import math
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple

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

    >>> mark(jnp.ones((1, 7, 7, 16))).shape
    (1, 7, 7, 16)
    """
    return _hook.get()(maps, centre)


class Marks(NamedTuple):
    """The maps that a function marked, and the way back to them from its output.

    It is a pytree. So one compiled program can run a trunk, and another can find the heat map of
    any network that reads that trunk, without running it again.

    Attributes:
        maps: Each with the ``centre`` that it was marked with.
    """

    maps: list[tuple[Array, Any]]
    pull_back: Callable[[Array], tuple[list[Array]]]

    def heat(self, gradient: Array, side: int) -> Float[Array, "batch side side"]:
        """Return how much each place adds to a number with this ``gradient`` along the output.

        Activation and gradient are multiplied place by place (Draelos and Carin 2020). Under
        average pooling that is plain Grad-CAM, and it stays faithful under a flattening or a
        maximum. The marked maps are summed.
        """
        (gradients,) = self.pull_back(gradient)
        shares = [
            _spread((own * maps).sum(axis=-1), centre, side)
            for own, (maps, centre) in zip(gradients, self.maps, strict=True)
        ]
        return jnp.stack(shares).sum(axis=0)


def find_marks(function: Callable[[], tuple[Array, Any]]) -> tuple[Any, Marks]:
    """Run a function that returns its output and a by-product. Return the by-product and marks."""

    def run(nudges: list[Array]) -> Any:
        seen: list[tuple[Array, float]] = []

        def hook(maps: Array, centre: float) -> Array:
            seen.append((maps, centre))
            return maps + nudges[len(seen) - 1] if nudges else maps

        token = _hook.set(hook)
        try:
            output, by_product = function()
            return output, (by_product, seen)
        finally:
            _hook.reset(token)

    traced = jax.eval_shape(run, [])[1][1]
    nothing = [jnp.zeros(maps.shape, maps.dtype) for maps, _ in traced]
    _, pull_back, (by_product, seen) = jax.vjp(run, nothing, has_aux=True)
    return by_product, Marks(seen, pull_back)


def grad_cam(evidence: Callable[[], Array], side: int) -> Float[Array, "batch side side"]:
    """Return how much each place of the maps that ``evidence`` marks adds to that number.

    >>> maps = jnp.eye(2)[None, :, :, None]
    >>> grad_cam(lambda: 3 * mark(maps).mean(), side=2).tolist()
    [[[3.0, 0.0], [0.0, 3.0]]]
    """
    _, marks = find_marks(lambda: (evidence(), None))
    return marks.heat(jnp.ones(()), side)


def _spread(shares: Array, centre: Any, side: int) -> Float[Array, "batch side side"]:
    """Interpolate each place's share over the image, so that their sum becomes the mean."""
    if shares.ndim == 2:
        across = math.isqrt(shares.shape[1])
        shares = shares[:, -(across**2) :].reshape(-1, across, across)
    axes = ((jnp.arange(side) + 0.5) * cells / side - centre for cells in shares.shape[1:])
    grid = jnp.meshgrid(*axes, indexing="ij")
    return jax.vmap(lambda own: own.size * map_coordinates(own, grid, 1, "nearest"))(shares)
