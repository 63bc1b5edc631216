"""The whale optimization algorithm (Mirjalili and Lewis 2016).

With a falling from 2 to 0, each whale draws the scalars p, A = a(2u − 1), C = 2u and l = 2u − 1:

    p < ½, |A| < 1    encircle the best point
    p < ½, |A| ≥ 1    encircle a random whale
    p ≥ ½             spiral about the best point

This is the paper's rule. The authors' code widens l as time passes and picks a new random whale
for each coordinate. All our whales move at once, from the old positions.
"""

import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from jaxmed import draws
from jaxmed.optim.base import Params, Points, State, Swarm
from jaxmed.optim.moves import encircle, spiral


class WOA(Swarm):
    """Whale optimization, for any evosax loop or for ``jaxmed.minimize(optimizer="woa")``."""

    def propose(self, key: PRNGKeyArray, state: State, params: Params) -> tuple[Points, State]:
        whales, best = state.population, state.best_solution
        p, u_reach, u_weight, u_turn, u_other = draws.uniform(
            key, (5, len(whales), 1), whales.dtype
        )
        reach = 2 * (1 - self.spent(state, params)) * (2 * u_reach - 1)
        others = whales[(u_other[:, 0] * len(whales)).astype(int)]
        prey = jnp.where(jnp.abs(reach) < 1, best, others)
        encircling = encircle(prey, whales, reach, 2 * u_weight)
        return jnp.where(p < 0.5, encircling, spiral(best, whales, 2 * u_turn - 1)), state
