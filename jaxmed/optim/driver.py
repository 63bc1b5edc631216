"""One ask-and-tell loop over a box, whichever evosax algorithm is inside it.

A ``Swarm`` knows its box and works in the problem's own coordinates. Other algorithms know no
bounds and expect steps of about 1, so they search the cube [−2, 2]ᵈ, which is stretched over the
box. A population that strays is clipped. A distribution's samples are mirrored back for scoring
but told as they were drawn, since clipping would bias its estimates.
"""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from evosax.algorithms import RandomSearch
from evosax.algorithms.population_based.base import PopulationBasedAlgorithm
from flax import struct
from jaxtyping import Array, ArrayLike, DTypeLike, Key, PRNGKeyArray

from jaxmed import draws
from jaxmed.errors import JaxmedError, lookup
from jaxmed.optim.base import Fitness, Params, Point, Points, Scalar, Swarm, finite_or_worst
from jaxmed.optim.registry import Algorithm, find_optimizer

CUBE = 2.0
NOTHING_SEEN = 1e18  # A failure's cost before any success. Its square still fits float32.

GenerationKeys = Key[Array, " 2"]


class SearchState(NamedTuple):
    """A search between two calls of its ``Driver``.

    Attributes:
        points: The generation to score, in the problem's coordinates.
        asked: The same generation as the algorithm gave it, to be told back.
        state: The algorithm's own state. It is None until the first generation is scored.
        worst_fitness: The worst finite cost so far, from which a failure's cost is set.
    """

    points: Points
    asked: Points
    state: Any
    best_solution: Point
    best_fitness: Scalar
    worst_fitness: Scalar


@jax.jit
def generation_keys(key: PRNGKeyArray, generation: ArrayLike) -> GenerationKeys:
    """Return the keys with which a generation is asked for and told."""
    return jax.vmap(jax.random.fold_in, (None, 0))(key, 2 * generation + jnp.arange(2))


@struct.dataclass
class Driver:
    """An algorithm with its box and budget. All methods are pure.

    Generation 0 is ``scatter`` and then ``tell``; each later one is ``ask`` and then ``tell``.
    """

    algorithm: Any = struct.field(pytree_node=False)
    params: Any
    lower: Point
    upper: Point

    @classmethod
    def create(
        cls,
        optimizer: str | Algorithm,
        lower: Point,
        upper: Point,
        population: int,
        generations: int,
        params: Mapping[str, Any] | None = None,
    ) -> "Driver":
        """Set up an optimizer for a box of flat bounds. ``params`` replace its defaults."""
        if not all(isinstance(n, int | np.integer) and n > 0 for n in (population, generations)):
            raise JaxmedError("the population and the generations must be whole and at least 1")
        kind: Any = find_optimizer(optimizer)
        algorithm, defaults = _instance(
            kind, int(population), lower.size, lower.dtype, jnp.result_type(float)
        )
        if isinstance(algorithm, Swarm):
            defaults = defaults.replace(lower=lower, upper=upper, generations=generations)
        for name in params or {}:
            own = {field.name for field in dataclasses.fields(defaults)} - vars(Params()).keys()
            lookup(dict.fromkeys(sorted(own)), name, f"parameter of {kind.__name__}")
        return cls(algorithm, defaults.replace(**params or {}), lower, upper)

    @jax.jit
    def scatter(self, keys: GenerationKeys) -> SearchState:
        """Start with a uniform sample of the box, the same for every algorithm."""
        dtype = self.lower.dtype
        share = draws.uniform(keys[0], (self.algorithm.population_size, self.lower.size), dtype)
        points = jnp.clip(self.lower + share * (self.upper - self.lower), self.lower, self.upper)
        asked = points if isinstance(self.algorithm, Swarm) else CUBE * (2 * share - 1)
        infinity = jnp.array(jnp.inf, dtype)
        return SearchState(points, asked, None, points[0], infinity, -infinity)

    @jax.jit
    def ask(self, keys: GenerationKeys, search: SearchState) -> SearchState:
        """Put the next generation to score in ``points``."""
        asked, state = self.algorithm.ask(keys[0], search.state, self.params)
        if isinstance(self.algorithm, Swarm):
            return search._replace(points=asked, asked=asked, state=state)
        asked = asked.astype(self.lower.dtype)
        if isinstance(self.algorithm, PopulationBasedAlgorithm):
            asked = inside = jnp.clip(asked, -CUBE, CUBE)
        else:
            mirrored = jnp.abs((asked - CUBE) % (4 * CUBE) - 2 * CUBE) - CUBE
            inside = jnp.where(jnp.abs(asked) <= CUBE, asked, mirrored)
        points = (self.lower + self.upper) / 2 + inside * (self.upper - self.lower) / (2 * CUBE)
        points = jnp.where(jnp.isnan(points), search.best_solution, points)
        return search._replace(points=points.clip(self.lower, self.upper), asked=asked, state=state)

    @jax.jit
    def tell(self, keys: GenerationKeys, search: SearchState, fitness: Fitness) -> SearchState:
        """Take the cost of each of ``points``. One that is not finite counts as the worst."""
        fitness = finite_or_worst(fitness.astype(self.lower.dtype))
        algorithm, key, asked = self.algorithm, keys[1], search.asked
        if not isinstance(algorithm, Swarm):
            search, fitness = _keep_records(search, fitness)
        if search.state is not None:
            state, _ = algorithm.tell(key, asked, fitness, search.state, self.params)
        elif isinstance(algorithm, PopulationBasedAlgorithm):
            state = algorithm.init(key, asked, fitness, self.params)
        else:
            state = algorithm.init(key, asked[fitness.argmin()], self.params)
            state = jax.tree.map(_widen, state)
        if isinstance(algorithm, Swarm):
            search = search._replace(
                best_solution=state.best_solution, best_fitness=state.best_fitness
            )
        return search._replace(state=state)


def _widen(leaf: Array) -> Array:
    """Some states start in float32 and turn float64 in their first step, which a scan forbids."""
    return leaf.astype(float) if jnp.result_type(leaf) == jnp.float32 else leaf


def _keep_records(search: SearchState, fitness: Fitness) -> tuple[SearchState, Fitness]:
    """Track the best point for an algorithm, and give its failures a finite cost, worse than all.

    Many algorithms average their costs, and one infinity would spread through their state.
    """
    failed, leader = jnp.isinf(fitness), fitness.argmin()
    solution = jnp.where(
        fitness[leader] < search.best_fitness, search.points[leader], search.best_solution
    )
    best = jnp.minimum(fitness[leader], search.best_fitness)
    worst = jnp.maximum(fitness.max(where=~failed, initial=-jnp.inf), search.worst_fitness)
    margin = jnp.where(worst > best, worst - best, jnp.abs(worst) + 1)
    stand_in = jnp.where(best < jnp.inf, worst + margin, NOTHING_SEEN)
    search = search._replace(best_solution=solution, best_fitness=best, worst_fitness=worst)
    return search, jnp.where(failed, stand_in, fitness)


@functools.cache
def _instance(
    kind: Any, population: int, dimensions: int, dtype: DTypeLike, widest: DTypeLike
) -> tuple[Any, Any]:
    """Return an algorithm and its defaults. evosax compiles for each instance, so we share them.

    The defaults depend on whether JAX is in 64-bit mode, which ``widest`` stands for.
    """

    def sample(key: PRNGKeyArray) -> Point:
        return CUBE * (2 * draws.uniform(key, (dimensions,), dtype) - 1)

    if population < 2 and not issubclass(kind, Swarm):
        raise JaxmedError(f"{kind.__name__} needs a population of at least 2, not {population}")
    options = {"sampling_fn": sample} if kind is RandomSearch else {}
    try:
        with jax.ensure_compile_time_eval():
            algorithm = kind(population, np.zeros(dimensions, dtype), **options)
            return algorithm, algorithm.default_params
    except AssertionError as error:
        raise JaxmedError(
            f"{kind.__name__} refuses a population of {population}: {error}"
        ) from error
