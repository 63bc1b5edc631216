"""Bounds given as pytrees, checked and flattened."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from jaxmed.errors import JaxmedError
from jaxmed.optim.base import Point

HEADROOM = 64  # A move adds up several multiples of the width of the box.


class Box(NamedTuple):
    lower: Point
    upper: Point
    unravel: Callable[[Point], Any]


def flatten_box(lower: Any, upper: Any) -> Box:
    """Flatten bounds that are shaped like a solution.

    A list of numbers is an array, and each pair of leaves broadcasts. The values are checked
    unless they are traced.
    """
    with jax.ensure_compile_time_eval():
        lower, upper = _as_arrays(lower), _as_arrays(upper)
        try:
            solution = jax.tree.map(lambda a, b: jnp.zeros_like(a + b), lower, upper)
        except (TypeError, ValueError) as error:
            raise JaxmedError("lower and upper must have the same structure and shapes") from error
        low, unravel = ravel_pytree(jax.tree.map(jnp.add, solution, lower))
        high, _ = ravel_pytree(jax.tree.map(jnp.add, solution, upper))
    if not low.size:
        raise JaxmedError("the bounds are empty")
    if not any(isinstance(bound, jax.core.Tracer) for bound in (low, high)):
        _check(np.asarray(low), np.asarray(high))
    return Box(low, high, unravel)


def _as_arrays(bounds: Any) -> Any:
    def is_vector(node: Any) -> bool:
        return type(node) in (list, tuple) and all(map(jnp.isscalar, node))

    return jax.tree.map(lambda leaf: jnp.asarray(leaf) * 1.0, bounds, is_leaf=is_vector)


def _check(low: np.ndarray, high: np.ndarray) -> None:
    if not (np.isfinite(low) & np.isfinite(high)).all():
        raise JaxmedError("the bounds must be finite")
    if max(-low.min(), high.max()) > (limit := jnp.finfo(low.dtype).max / HEADROOM):
        raise JaxmedError(
            f"the bounds must lie within ±{limit:.1e}, or a move overflows {low.dtype}:"
            " rescale the variables, or search their logarithms"
        )
    if (low > high).any():
        index = np.argmax(low > high)
        raise JaxmedError(f"lower exceeds upper in dimension {index}: {low[index]} > {high[index]}")
