"""Add an optimizer, check it, and compare it.

From the command line: jaxmed compare --optimizers examples/add_an_optimizer.py:Herd,woa
"""

import jax.numpy as jnp

import jaxmed
from jaxmed.optim import Swarm, check_optimizer
from jaxmed.optim.moves import accept, normal


class Herd(Swarm):
    """Each animal steps toward the best spot, strays less as time passes, and keeps any gain."""

    def propose(self, key, state, params):
        pull, stray = self.per_coordinate(key, 2)
        reach = 0.2 * jnp.exp(-10 * self.spent(state, params)) * state.sides
        toward = pull * (state.best_solution - state.population)
        return state.population + toward + reach * normal(stray), state

    def select(self, points, fitness, state, params):
        return accept(fitness < state.fitness, points, fitness, state)


if __name__ == "__main__":
    check_optimizer(Herd)
    comparison = jaxmed.compare([Herd, "woa"], problems=["F1", "F9", "F10"], runs=10)
    ranks = comparison.statistics["shifted"]["mean_ranks"]
    print(ranks)
