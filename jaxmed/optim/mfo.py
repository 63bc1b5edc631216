"""Moth-flame optimization (Mirjalili 2015).

The flames are the N best points so far, in order. Moth i spirals about flame min(i, n), where n
falls from N to 1, with l drawn from (−1 − t/T, 1) for each coordinate.
"""

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, PRNGKeyArray

from jaxmed.optim import base
from jaxmed.optim.base import Fitness, Parameter, Points, Swarm
from jaxmed.optim.moves import ranking, spiral


@struct.dataclass
class Params(base.Params):
    growth: Parameter = 1.0  # The spiral's b.


@struct.dataclass
class State(base.State):
    flames: Points
    flame_fitness: Fitness


class MFO(Swarm):
    """Moth-flame optimization."""

    defaults = Params()

    def prepare(self, key: PRNGKeyArray, state: base.State, params: Params) -> State:
        return State(**vars(state), **self._kindle(state.population, state.fitness))

    def propose(self, key: PRNGKeyArray, state: State, params: Params) -> tuple[Points, State]:
        size, spent = self.population_size, self.spent(state, params)
        burning = jnp.round(size - spent * (size - 1)).astype(int)
        flames = state.flames[jnp.minimum(jnp.arange(size), burning - 1)]
        turn = 1 - (2 + spent) * self.per_coordinate(key, 1)[0]
        return spiral(flames, state.population, turn, params.growth), state

    def select(self, points: Points, fitness: Fitness, state: State, params: Params) -> State:
        contenders = jnp.vstack([state.flames, points]), jnp.append(state.flame_fitness, fitness)
        return state.replace(population=points, fitness=fitness, **self._kindle(*contenders))

    def _kindle(self, points: Points, fitness: Fitness) -> dict[str, Array]:
        best = ranking(fitness)[: self.population_size]
        return {"flames": points[best], "flame_fitness": fitness[best]}
