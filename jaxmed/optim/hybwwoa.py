"""The hybrid of water waves and whales in DenseNet-HybWWoA, reconstructed from an incomplete text.

An iteration takes two generations.

1. The waves propagate, or refract when exhausted, as ``waves`` describes. They do not break.
2. Each wave proposes WOA's move.

The whales' points only challenge the best point, which refraction then draws the waves to. If they
replaced the waves, the hybrid would inherit WOA's pull to the origin.
"""

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import PRNGKeyArray

from jaxmed.optim import base, waves, woa
from jaxmed.optim.base import Fitness, Parameter, Points, Swarm
from jaxmed.optim.waves import State


@struct.dataclass
class Params(waves.Params):
    growth: Parameter = 1.0  # The spiral's b.


class HybWWoA(Swarm):
    """Water waves and whales in turn."""

    defaults = Params()

    def prepare(self, key: PRNGKeyArray, state: base.State, params: Params) -> State:
        return waves.launch(state, params)

    def propose(self, key: PRNGKeyArray, state: State, params: Params) -> tuple[Points, State]:
        def travel() -> Points:
            u_travel, u_stray = self.per_coordinate(key, 2)
            return waves.redraw_strays(u_stray, waves.travel(u_travel, state), state, params)

        def hunt() -> Points:
            return woa.hunt(self.per_agent(key, 5), state, self.spent(state, params), params.growth)

        return jax.lax.cond(state.generation_counter % 2 == 0, travel, hunt), state

    def select(self, points: Points, fitness: Fitness, state: State, params: Params) -> State:
        travelled = jnp.full(self.population_size, state.generation_counter % 2 == 0)
        return waves.settle(travelled, points, fitness, state, params)
