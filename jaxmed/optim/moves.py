"""The moves and bookkeeping that several algorithms share."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxmed.hardware import unfused
from jaxmed.optim.base import Fitness, Point, Points, Scalar

Values = Float[Array, "..."]


def elementwise(function: Callable[..., Values]) -> Callable[..., Values]:
    """Run an elementwise function as one long, vectorised loop. Its arrays share one shape."""
    loop = unfused(function)

    @functools.wraps(function)
    def call(*arrays: Values) -> Values:
        return loop(*(x.ravel() if x.ndim else x for x in arrays)).reshape(arrays[0].shape)

    return call


@elementwise
def sin_squared(x: Values) -> Values:
    """Return sin²(πx) to the precision of ``x``, by a series: XLA's own sine is not vectorised."""
    angle = jnp.pi * (x - jnp.round(x))
    series = jnp.zeros_like(angle)
    for power in range(21 if x.dtype == jnp.float64 else 13, 0, -2):
        series = 1 / math.factorial(power) - series * angle**2
    return (angle * series) ** 2


def encircle(prey: Values, x: Values, reach: Values, weight: Values | float) -> Values:
    """Return y − A·|C·y − x|, with A the ``reach`` and C the ``weight`` of the prey y."""
    return prey - reach * jnp.abs(weight * prey - x)


def spiral(prey: Values, x: Values, turn: Values, growth: ArrayLike) -> Values:
    """Return y + |y − x|·exp(b·l)·cos(2πl), with l the ``turn`` and b the ``growth``.

    The factor is a random number, so single precision serves, and is much faster.
    """
    turn = turn.astype(jnp.float32)
    factor = jnp.exp(jnp.float32(growth) * turn) * (1 - 2 * sin_squared(turn))
    return prey + jnp.abs(prey - x) * factor.astype(x.dtype)


@elementwise
def normal(uniform: Values) -> Values:
    """Turn uniform draws into standard normal ones, at the single precision that they hold.

    >>> [round(x, 2) for x in normal(jnp.array([0.025, 0.5, 0.975])).tolist()]
    [-1.96, 0.0, 1.96]
    """
    return (2**0.5 * jax.lax.erf_inv(2 * uniform.astype(jnp.float32) - 1)).astype(uniform.dtype)


def index(uniform: Values, count: ArrayLike) -> Int[Array, "..."]:
    """Turn uniform draws into indices below ``count``."""
    return (uniform * count).astype(jnp.int32)


def accept(
    taken: Bool[Array, " population"], points: Points | Point, fitness: Fitness | Scalar, state: Any
) -> Any:
    """Move the agents whose proposal is ``taken``, and leave the others, for ``Swarm.select``.

    Args:
        taken: Whether each agent moves. ``fitness < state.fitness`` keeps only improvements.
        points: Each agent's proposal, or one point for all of them.
        fitness: The cost of those points.
        state: The optimizer's state, whose ``population`` and ``fitness`` are replaced.

    >>> from evosax.algorithms.population_based.base import State
    >>> state = State(
    ...     population=jnp.zeros((2, 1)), fitness=jnp.array([3.0, 3.0]),
    ...     best_solution=jnp.zeros(1), best_fitness=3.0, generation_counter=0,
    ... )
    >>> fitness = jnp.array([1.0, 5.0])
    >>> accept(fitness < state.fitness, jnp.ones((2, 1)), fitness, state).population.tolist()
    [[1.0], [0.0]]
    """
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
