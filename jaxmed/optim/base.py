"""What our algorithms add to evosax's contract: a box, a budget, and safe fitness."""

import math
from typing import Any, ClassVar

import jax.numpy as jnp
from evosax.algorithms.population_based import base
from flax import struct
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from jaxmed import draws
from jaxmed.errors import JaxmedError
from jaxmed.hardware import unfused

Points = Float[Array, "population dimension"]
Point = Float[Array, " dimension"]
Fitness = Float[Array, " population"]
FitnessLike = Float[ArrayLike, " population"]  # A caller may score in NumPy.
Scalar = Float[Array, ""]
Parameter = float | Array  # It may be traced, and vmapped over.


@struct.dataclass
class Params(base.Params):
    """The box, over the flattened solution, and how many generations the search will score.

    A generation is one population's worth of evaluations. The initial population is the first.
    """

    lower: Parameter = -jnp.inf
    upper: Parameter = jnp.inf
    generations: Parameter = 500


@struct.dataclass
class State(base.State):
    """Beside evosax's fields, the box's lowest corner and its side lengths.

    Where the box is open, the initial population's extent stands in.
    """

    corner: Point
    sides: Point


def finite_or_worst(fitness: FitnessLike) -> Fitness:
    """Turn NaN and both infinities into +inf, which loses every comparison."""
    return jnp.where(jnp.isfinite(fitness), fitness, jnp.inf)


class Swarm(base.PopulationBasedAlgorithm):
    """The base class of an optimizer: an evosax algorithm that stays in a box and sees no NaN.

    A subclass writes ``propose``. It may also write ``select``, if proposals should not always
    replace the population, and ``prepare``, if it carries more state. All three work on flat
    points; ``state.best_solution`` is the best one ever scored.

    Attributes:
        defaults: The optimizer's parameters. Subclass ``Params`` to add your own.
        least_population: The smallest population that its rule works with.

    >>> import jax, jaxmed
    >>> class Jitter(Swarm):
    ...     def propose(self, key, state, params):
    ...         (uniform,) = self.per_coordinate(key, 1)
    ...         return state.best_solution + 0.1 * state.sides * (uniform - 0.5), state
    >>> result = jaxmed.minimize(lambda x: (x - 1) ** 2, -5, 5, Jitter, key=jax.random.key(0))
    >>> round(float(result.best_solution), 2)
    1.0
    """

    defaults: ClassVar[Params] = Params()
    least_population: ClassVar[int] = 2

    def __init__(self, population_size: int, solution: Any, **options: Any) -> None:
        if population_size < self.least_population:
            raise JaxmedError(
                f"{type(self).__name__} needs a population of at least {self.least_population},"
                f" not {population_size}"
            )
        super().__init__(population_size, solution, **options)

    def prepare(self, key: PRNGKeyArray, state: State, params: Any) -> Any:
        """Return the state that the search starts from, given the scored initial population."""
        return state

    def propose(self, key: PRNGKeyArray, state: Any, params: Any) -> tuple[Points, Any]:
        """Return the next points to score, which will be clipped to the box, and the state."""
        raise NotImplementedError

    def select(self, points: Points, fitness: Fitness, state: Any, params: Any) -> Any:
        """Return the state once the proposed points are scored."""
        return state.replace(population=points, fitness=fitness)

    def spent(self, state: State, params: Params) -> Scalar:
        """Return the share of the budget that is spent: the papers' t / T."""
        share = jnp.minimum((state.generation_counter + 1) / params.generations, 1)
        return share.astype(state.population.dtype)

    def per_agent(self, key: PRNGKeyArray, count: int) -> Float[Array, "count population 1"]:
        """Draw ``count`` uniform numbers for each agent."""
        return self._draw(key, (count, self.population_size, 1), stream=0)

    def per_coordinate(
        self, key: PRNGKeyArray, count: int
    ) -> Float[Array, "count population dimension"]:
        """Draw ``count`` uniform numbers for each coordinate, independent of ``per_agent``'s."""
        return self._draw(key, (count, self.population_size, self.num_dims), stream=1)

    def _draw(self, key: PRNGKeyArray, shape: tuple[int, ...], stream: int) -> Array:
        flat = unfused(lambda key: draws.uniform(key, (math.prod(shape),), jnp.float32, stream))
        return flat(key).reshape(shape).astype(self.solution_flat.dtype)

    # What follows is evosax's side of the contract.

    def init(self, key: PRNGKeyArray, population: Any, fitness: FitnessLike, params: Any) -> Any:
        state = super().init(key, population, finite_or_worst(fitness), params)
        points = state.population
        low = jnp.where(jnp.isfinite(params.lower), params.lower, points.min(axis=0))
        high = jnp.where(jnp.isfinite(params.upper), params.upper, points.max(axis=0))
        corner, sides = low.astype(points.dtype), (high - low).astype(points.dtype)
        return self.prepare(key, State(**vars(state), corner=corner, sides=sides), params)

    def tell(
        self, key: PRNGKeyArray, population: Any, fitness: FitnessLike, state: Any, params: Any
    ) -> tuple[Any, dict[str, Any]]:
        return super().tell(key, population, finite_or_worst(fitness), state, params)

    def get_best_solution(self, state: State) -> Any:
        """Return the best solution ever scored, which the population may have left."""
        return self._unravel_solution(state.best_solution)

    @property
    def _default_params(self) -> Params:
        return self.defaults

    def _init(self, key: PRNGKeyArray, params: Params) -> Any:
        unset = dict.fromkeys(["population", "fitness", "best_solution", "best_fitness"])
        return base.State(**unset, generation_counter=0)  # evosax's init fills in the rest.

    def _ask(self, key: PRNGKeyArray, state: Any, params: Params) -> tuple[Points, Any]:
        points, state = self.propose(key, state, params)
        return jnp.clip(points, params.lower, params.upper).astype(state.population.dtype), state

    def _tell(
        self, key: PRNGKeyArray, population: Points, fitness: Fitness, state: Any, params: Any
    ) -> Any:
        return self.select(population, fitness, state, params)
