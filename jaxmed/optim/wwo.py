"""Water wave optimization (Zheng 2015).

Waves propagate and refract as ``waves`` describes. One that propagates to a new best point breaks:
for each of k coordinates it tries adding N(0, 1)·β·L to that one alone, and keeps the best. k is
drawn from 1 to min(12, D/2), and β falls from 0.25 to 0.001.

Those trials take k slots of the next generation, at most half of them, from waves that sit it out.
Their coordinates are drawn one from each of k equal stretches, which keeps them distinct.
"""

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, PRNGKeyArray

from jaxmed.optim import base, waves
from jaxmed.optim.base import Fitness, Parameter, Points, Scalar, Swarm
from jaxmed.optim.moves import accept, index, normal


@struct.dataclass
class Params(waves.Params):
    first_beta: Parameter = 0.25
    last_beta: Parameter = 0.001


@struct.dataclass
class State(waves.State):
    record: Scalar  # The best fitness before this generation.
    broke: Bool[Array, ""]
    trials: Bool[Array, " population"]


class WWO(Swarm):
    """Water wave optimization."""

    defaults = Params()

    def prepare(self, key: PRNGKeyArray, state: base.State, params: Params) -> State:
        return State(
            **vars(waves.launch(state, params)),
            record=state.best_fitness,
            broke=jnp.array(False),
            trials=jnp.zeros(self.population_size, bool),
        )

    def propose(self, key: PRNGKeyArray, state: State, params: Params) -> tuple[Points, State]:
        size, dimensions = self.population_size, self.num_dims
        u_coordinate, u_step, u_count, u_first = self.per_agent(key, 4)[..., 0]
        count = 1 + index(u_count[0], min(12, dimensions // 2, size // 2))
        trial = (jnp.arange(size) + index(u_first[0], size)) % size
        trials = state.broke & (trial < count)

        start, stop = trial * dimensions // count, (trial + 1) * dimensions // count
        chosen = (start + index(u_coordinate, stop - start))[:, None] == jnp.arange(dimensions)
        beta = params.first_beta + (params.last_beta - params.first_beta) * self.spent(
            state, params
        )
        solitary = state.best_solution + chosen * (beta * normal(u_step))[:, None] * state.sides

        u_travel, u_stray = self.per_coordinate(key, 2)
        points = jnp.where(trials[:, None], solitary, waves.travel(u_travel, state))
        return waves.redraw_strays(u_stray, points, state, params), state.replace(trials=trials)

    def select(self, points: Points, fitness: Fitness, state: State, params: Params) -> State:
        best = fitness.argmin()
        is_record, is_trial = fitness[best] < state.record, state.trials[best]
        broke = is_record & ~is_trial & (state.heights[best] > 0)
        breaker = jnp.arange(self.population_size) == state.fitness.argmin()
        state = waves.settle(~state.trials, points, fitness, state, params)
        state = accept(breaker & is_record & is_trial, points[best], fitness[best], state)
        return state.replace(record=state.best_fitness, broke=broke)
