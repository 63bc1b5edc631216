"""The whale optimization algorithm (Mirjalili and Lewis 2016).

With a falling from 2 to 0, each whale draws the scalars p, A = a(2u − 1), C = 2u and l = 2u − 1:

    p < ½, |A| < 1    encircle the best point
    p < ½, |A| ≥ 1    encircle a random whale
    p ≥ ½             spiral about the best point

This is the paper's rule. The authors' code widens l as time passes and picks a new random whale
for each coordinate. All our whales move at once, from the old positions.
"""

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from jaxmed.optim import base
from jaxmed.optim.base import Parameter, Points, Scalar, State, Swarm
from jaxmed.optim.moves import encircle, index, spiral


@struct.dataclass
class Params(base.Params):
    growth: Parameter = 1.0  # The spiral's b.


class WOA(Swarm):
    """Whale optimization: each whale encircles the best point or a random whale, or spirals in.

    Give it to ``minimize`` as ``"woa"``, or drive it yourself, like any evosax algorithm:

    >>> import jax
    >>> woa = WOA(population_size=8, solution=jnp.zeros(2))
    >>> params = woa.default_params.replace(lower=-5.0, upper=5.0, generations=20)
    >>> keys = jax.random.split(jax.random.key(0), 4)
    >>> points = jax.random.uniform(keys[0], (8, 2), minval=-5, maxval=5)
    >>> state = woa.init(keys[1], points, (points**2).sum(axis=1), params)
    >>> points, state = woa.ask(keys[2], state, params)
    >>> state, _ = woa.tell(keys[3], points, (points**2).sum(axis=1), state, params)
    >>> woa.get_best_solution(state).shape
    (2,)
    """

    defaults = Params()

    def propose(self, key: PRNGKeyArray, state: State, params: Params) -> tuple[Points, State]:
        return hunt(self.per_agent(key, 5), state, self.spent(state, params), params.growth), state


def hunt(
    uniform: Float[Array, "5 population 1"], state: State, spent: Scalar, growth: ArrayLike
) -> Points:
    """Return each whale's next point. ``spent`` is the share of the budget that is used up."""
    whales, best = state.population, state.best_solution
    p, u_reach, u_weight, u_turn, u_other = uniform
    reach = 2 * (1 - spent) * (2 * u_reach - 1)
    prey = jnp.where(jnp.abs(reach) < 1, best, whales[index(u_other[:, 0], len(whales))])
    encircling = encircle(prey, whales, reach, 2 * u_weight)
    return jnp.where(p < 0.5, encircling, spiral(best, whales, 2 * u_turn - 1, growth))
