"""The modified grey wolf optimizer of MGWO-CNN, reconstructed: the paper's text is incomplete.

An iteration takes two generations.

1. The pack makes GWO's move, with logistic streams z ← 4z(1 − z) in place of the uniform draws.
   Their swing fades with a, as s = ½ + (a/2)(z − ½).
2. Each wolf meets the mutant α + 0.8(x_r1 − x_r2), with r1 ≠ r2, and the better one stays.

The text also allows s = z·a/2; docs/optimizers.md has the measurement that decided. A stream that
rounding has caught at a fixed point, 0 or ¾, is drawn again.
"""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray

from jaxmed.optim import base, gwo
from jaxmed.optim.base import Fitness, Parameter, Points
from jaxmed.optim.moves import accept, index


@struct.dataclass
class Params(gwo.Params):
    differential_weight: Parameter = 0.8


@struct.dataclass
class State(gwo.State):
    streams: Float[Array, "6 population dimension"]


class MGWO(gwo.GWO):
    """Grey wolves with chaotic coefficients and differential mutation."""

    defaults = Params()

    def prepare(self, key: PRNGKeyArray, state: base.State, params: Any) -> State:
        return State(**vars(super().prepare(key, state, params)), streams=self._fresh(key))

    def propose(self, key: PRNGKeyArray, state: Any, params: Any) -> tuple[Points, State]:
        def move() -> tuple[Points, Array]:
            z = 4 * state.streams * (1 - state.streams)
            z = jnp.where((z == 0) | (z == state.streams), self._fresh(key), z)
            a = params.reach * (1 - self.spent(state, params))
            return gwo.follow(0.5 + a / 2 * (z.astype(a.dtype) - 0.5), state, a), z

        def mutate() -> tuple[Points, Array]:
            wolves, count = state.population, self.population_size
            u_first, u_second = self.per_agent(key, 2)[..., 0]
            first = index(u_first, count)
            second = (first + 1 + index(u_second, count - 1)) % count
            difference = wolves[first] - wolves[second]
            return state.leaders[0] + params.differential_weight * difference, state.streams

        points, streams = jax.lax.cond(state.generation_counter % 2 == 0, move, mutate)
        return points, state.replace(streams=streams)

    def select(self, points: Points, fitness: Fitness, state: Any, params: Any) -> State:
        taken = (state.generation_counter % 2 == 0) | (fitness < state.fitness)
        return accept(taken, points, fitness, gwo.promote(points, fitness, state))

    def _fresh(self, key: PRNGKeyArray) -> Array:
        return 0.0001 + 0.9998 * self.per_coordinate(key, 6).astype(jnp.float32)
