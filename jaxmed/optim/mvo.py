"""The multi-verse optimizer (Mirjalili, Mirjalili and Hatamlou 2016).

The best universe stays. In each other one, a coordinate is first copied from a good universe, with
a probability equal to its own normalised cost. Then, with a probability WEP that rises from 0.2 to
1, it is set to x* ± TDR·(lower + u·L), where TDR = 1 − (t/T)^(1/6).

The authors normalise costs by their length and spin a roulette on their negatives, and both depend
on the costs' sign. We scale costs from best to worst, and weight the roulette linearly by rank.
"""

import jax.numpy as jnp
from flax import struct
from jaxtyping import PRNGKeyArray

from jaxmed.optim import base
from jaxmed.optim.base import Parameter, Points, State, Swarm
from jaxmed.optim.moves import index, normalised, ranking


@struct.dataclass
class Params(base.Params):
    first_wep: Parameter = 0.2
    last_wep: Parameter = 1.0
    accuracy: Parameter = 6.0  # The root in TDR.


class MVO(Swarm):
    """Multi-verse optimization."""

    defaults = Params()

    def propose(self, key: PRNGKeyArray, state: State, params: Params) -> tuple[Points, State]:
        universes, size, spent = state.population, self.population_size, self.spent(state, params)
        u_copy, u_donor, u_wormhole, u_side, u_distance = self.per_coordinate(key, 5)
        order = ranking(state.fitness)
        donors = order[index(1 - jnp.sqrt(u_donor), size)]
        donated = jnp.take_along_axis(universes, donors, axis=0, mode="promise_in_bounds")
        points = jnp.where(u_copy < normalised(state.fitness)[:, None], donated, universes)

        wep = params.first_wep + (params.last_wep - params.first_wep) * spent
        distance = (1 - spent ** (1 / params.accuracy)) * (state.corner + u_distance * state.sides)
        beyond = state.best_solution + jnp.where(u_side < 0.5, distance, -distance)
        points = jnp.where(u_wormhole < wep, beyond, points)
        return jnp.where(jnp.arange(size)[:, None] == order[0], universes, points), state
