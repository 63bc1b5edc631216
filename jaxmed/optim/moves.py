"""The moves and bookkeeping that several algorithms share."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxmed.optim.base import Fitness, Points

Values = Float[Array, "..."]


def encircle(prey: Values, x: Values, reach: Values, weight: Values | float) -> Values:
    """Return y − A·|C·y − x|, with A the ``reach`` and C the ``weight`` of the prey y."""
    return prey - reach * jnp.abs(weight * prey - x)


def spiral(prey: Values, x: Values, turn: Values, growth: ArrayLike) -> Values:
    """Return y + |y − x|·exp(b·l)·cos(2πl), with l the ``turn`` and b the ``growth``.

    The factor is a random number, so single precision serves, and is much faster.
    """
    turn = turn.astype(jnp.float32)
    factor = jnp.exp(jnp.float32(growth) * turn) * jnp.cos(2 * jnp.pi * turn)
    return prey + jnp.abs(prey - x) * factor.astype(x.dtype)


def normal(uniform: Values) -> Values:
    """Turn uniform draws into standard normal ones, at the single precision that they hold."""
    return (2**0.5 * jax.lax.erf_inv(2 * uniform.astype(jnp.float32) - 1)).astype(uniform.dtype)


def index(uniform: Values, count: ArrayLike) -> Int[Array, "..."]:
    """Turn uniform draws into indices below ``count``."""
    return (uniform * count).astype(jnp.int32)


def accept(taken: Bool[Array, " population"], points: Points, fitness: Fitness, state: Any) -> Any:
    """Move the agents whose proposal is ``taken``, and leave the others."""
    return state.replace(
        population=jnp.where(taken[:, None], points, state.population),
        fitness=jnp.where(taken, fitness, state.fitness),
    )


def normalised(fitness: Fitness) -> Fitness:
    """Scale costs from 0 at the best to 1 at the worst. Equal costs get 0, and failures 1."""
    finite = jnp.isfinite(fitness)
    best, worst = fitness.min(), fitness.max(where=finite, initial=-jnp.inf)
    span = jnp.where(worst > best, worst / 2 - best / 2, 1)  # Halves cannot overflow.
    return jnp.where(finite, (fitness / 2 - best / 2) / span, 1)


def ranking(fitness: Fitness) -> Int[Array, " population"]:
    """Return the agents from best to worst. Ties keep their order."""
    return jnp.argsort(fitness)
