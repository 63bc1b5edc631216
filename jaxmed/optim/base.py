"""What our algorithms add to evosax's contract: a box, a budget, and safe fitness."""

from typing import Any

import jax.numpy as jnp
from evosax.algorithms.population_based import base
from evosax.algorithms.population_based.base import State as State
from flax import struct
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

Points = Float[Array, "population dimension"]
Point = Float[Array, " dimension"]
Fitness = Float[Array, " population"]
Scalar = Float[Array, ""]


@struct.dataclass
class Params(base.Params):
    """The box, over the flattened solution, and how many generations the search will score.

    The initial population counts as one of them.
    """

    lower: ArrayLike = -jnp.inf
    upper: ArrayLike = jnp.inf
    generations: ArrayLike = 500


def finite_or_worst(fitness: Fitness) -> Fitness:
    """Turn NaN and both infinities into +inf, which loses every comparison."""
    return jnp.where(jnp.isfinite(fitness), fitness, jnp.inf)


class Swarm(base.PopulationBasedAlgorithm):
    """An evosax algorithm that stays inside its box. A subclass writes ``propose``.

    By default the proposals replace the population, better or not. Override ``_tell`` to select.
    """

    def propose(self, key: PRNGKeyArray, state: Any, params: Any) -> tuple[Points, Any]:
        """Return the next points to score, which need not be inside the box, and the state."""
        raise NotImplementedError

    def spent(self, state: State, params: Params) -> Scalar:
        """Return the share of the budget that is spent: the papers' t / T."""
        share = jnp.minimum((state.generation_counter + 1) / params.generations, 1)
        return share.astype(state.population.dtype)

    def init(self, key: PRNGKeyArray, population: Any, fitness: Fitness, params: Any) -> Any:
        return super().init(key, population, finite_or_worst(fitness), params)

    def tell(
        self, key: PRNGKeyArray, population: Any, fitness: Fitness, state: Any, params: Any
    ) -> tuple[Any, dict[str, Any]]:
        return super().tell(key, population, finite_or_worst(fitness), state, params)

    def get_best_solution(self, state: State) -> Any:
        """Return the best solution ever scored, which the population may have left."""
        return self._unravel_solution(state.best_solution)

    @property
    def _default_params(self) -> Params:
        return Params()

    def _init(self, key: PRNGKeyArray, params: Params) -> State:
        return State(
            population=jnp.zeros((self.population_size, self.num_dims)),
            fitness=jnp.full(self.population_size, jnp.inf),
            best_solution=self.solution_flat,
            best_fitness=jnp.inf,
            generation_counter=0,
        )

    def _ask(self, key: PRNGKeyArray, state: Any, params: Params) -> tuple[Points, Any]:
        points, state = self.propose(key, state, params)
        return jnp.clip(points, params.lower, params.upper).astype(state.population.dtype), state

    def _tell(
        self, key: PRNGKeyArray, population: Points, fitness: Fitness, state: Any, params: Any
    ) -> Any:
        return state.replace(population=population, fitness=fitness)
