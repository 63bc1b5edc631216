"""One ask-and-tell loop over a box, whichever algorithm is inside it."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import ArrayLike, DTypeLike, PRNGKeyArray

from jaxmed import draws
from jaxmed.errors import JaxmedError
from jaxmed.optim.base import Fitness, Point, Points, Scalar
from jaxmed.optim.registry import Algorithm, find_optimizer


class Run(NamedTuple):
    """Where a search stands between two generations."""

    state: Any
    best_solution: Point
    best_fitness: Scalar


@struct.dataclass
class Driver:
    """An algorithm with its box, budget and key. All methods are pure.

    Generation 0 is ``scatter`` then ``start``; each later one is ``ask`` then ``tell``.
    """

    algorithm: Any = struct.field(pytree_node=False)
    params: Any
    lower: Point
    upper: Point
    key: PRNGKeyArray

    @classmethod
    def create(
        cls,
        optimizer: str | Algorithm,
        lower: Point,
        upper: Point,
        population: int,
        generations: int,
        key: PRNGKeyArray,
    ) -> "Driver":
        if population < 1 or generations < 1:
            raise JaxmedError("the population and the generations must each be at least 1")
        kind: Any = find_optimizer(optimizer)
        algorithm = _instance(kind, population, lower.size, lower.dtype)
        params = algorithm.default_params.replace(lower=lower, upper=upper, generations=generations)
        return cls(algorithm, params, lower, upper, key)

    @jax.jit
    def scatter(self) -> Points:
        shape = (self.algorithm.population_size, self.lower.size)
        share = draws.uniform(self._keys(0)[0], shape, self.lower.dtype)
        return jnp.clip(self.lower + share * (self.upper - self.lower), self.lower, self.upper)

    @jax.jit
    def start(self, points: Points, fitness: Fitness) -> Run:
        state = self.algorithm.init(self._keys(0)[1], points, fitness, self.params)
        return Run(state, state.best_solution, state.best_fitness)

    @jax.jit
    def ask(self, generation: ArrayLike, run: Run) -> tuple[Points, Run]:
        points, state = self.algorithm.ask(self._keys(generation)[0], run.state, self.params)
        return points, run._replace(state=state)

    @jax.jit
    def tell(self, generation: ArrayLike, run: Run, points: Points, fitness: Fitness) -> Run:
        key = self._keys(generation)[1]
        state, _ = self.algorithm.tell(key, points, fitness, run.state, self.params)
        return Run(state, state.best_solution, state.best_fitness)

    def _keys(self, generation: ArrayLike) -> PRNGKeyArray:
        return jax.random.split(jax.random.fold_in(self.key, generation))


@functools.cache
def _instance(algorithm: Any, population: int, dimensions: int, dtype: DTypeLike) -> Any:
    """evosax compiles again for each instance, so equal ones are shared."""
    with jax.ensure_compile_time_eval():
        return algorithm(population_size=population, solution=np.zeros(dimensions, dtype))
