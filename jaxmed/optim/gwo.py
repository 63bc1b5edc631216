"""The grey wolf optimizer (Mirjalili, Mirjalili and Lewis 2014).

Each wolf moves to the mean of three points, found by encircling each of three leaders. With a
falling from 2 to 0, A = a(2u − 1) and C = 2u are drawn for each wolf, leader and coordinate.

Our leaders are the three best points so far. The authors' code forgets a leader that is beaten,
and on a flat cost leaves the second and third at the origin.
"""

from typing import Any

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray

from jaxmed.optim import base
from jaxmed.optim.base import Fitness, Parameter, Points, Scalar, Swarm
from jaxmed.optim.moves import encircle


@struct.dataclass
class Params(base.Params):
    reach: Parameter = 2.0  # Where a starts.


@struct.dataclass
class State(base.State):
    leaders: Float[Array, "3 dimension"]
    leader_fitness: Float[Array, " 3"]


class GWO(Swarm):
    """Grey wolf optimization."""

    defaults = Params()
    least_population = 3

    def prepare(self, key: PRNGKeyArray, state: base.State, params: Params) -> State:
        return State(**vars(state), **_best_three(state.population, state.fitness))

    def propose(self, key: PRNGKeyArray, state: State, params: Params) -> tuple[Points, State]:
        a = params.reach * (1 - self.spent(state, params))
        return follow(self.per_coordinate(key, 6), state, a), state

    def select(self, points: Points, fitness: Fitness, state: State, params: Params) -> State:
        return promote(points, fitness, state).replace(population=points, fitness=fitness)


def follow(uniform: Float[Array, "6 population dimension"], state: State, a: Scalar) -> Points:
    alpha, beta, delta = (
        encircle(leader, state.population, a * (2 * uniform[i] - 1), 2 * uniform[3 + i])
        for i, leader in enumerate(state.leaders)
    )
    return (alpha + beta + delta) / 3


def promote(points: Points, fitness: Fitness, state: Any) -> Any:
    """Let the scored points challenge the leaders, who keep their place on a tie."""
    contenders = jnp.vstack([state.leaders, points]), jnp.append(state.leader_fitness, fitness)
    return state.replace(**_best_three(*contenders))


def _best_three(points: Points, fitness: Fitness) -> dict[str, Array]:
    """Take three minima, which is faster than a sort."""
    left, firsts = jnp.minimum(fitness, jnp.finfo(fitness.dtype).max), []
    for _ in range(3):
        firsts.append(left.argmin())
        left = jnp.where(jnp.arange(len(left)) == firsts[-1], jnp.inf, left)
    best = jnp.stack(firsts)
    return {"leaders": points[best], "leader_fitness": fitness[best]}
