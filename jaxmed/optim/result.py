"""What a search returns."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxmed.optim.base import Point, Scalar


class Result(NamedTuple):
    """What ``minimize`` found.

    Attributes:
        best_solution: The best solution that was scored, shaped like the bounds.
        best_fitness: The function's value there.
        history: The best value so far, after each generation.
    """

    best_solution: Any
    best_fitness: Scalar
    history: Float[Array, " generation"]

    @property
    def found(self) -> Bool[Array, ""]:
        """Whether any value was finite. If none was, the solution is NaN and its fitness +inf."""
        return jnp.isfinite(self.best_fitness)


@jax.jit
def conclude(solution: Point, history: Float[Array, " generation"]) -> Result:
    return Result(jnp.where(history[-1] < jnp.inf, solution, jnp.nan), history[-1], history)


def present(result: Result, unravel: Callable[[Point], Any]) -> Result:
    """Give the solution the user's shape, and warn of an empty search unless it is traced."""
    if (
        not isinstance(result.best_fitness, jax.core.Tracer)
        and float(result.best_fitness) == jnp.inf
    ):
        warnings.warn("the search found nothing: every value was NaN or infinite", stacklevel=3)
    return result._replace(best_solution=unravel(result.best_solution))
