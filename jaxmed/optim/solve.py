"""Minimise a function over a box."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import ArrayLike, PRNGKeyArray

from jaxmed import hardware
from jaxmed.errors import JaxmedError
from jaxmed.optim.ask_tell import AskTell
from jaxmed.optim.base import Fitness, Point, Points, Scalar
from jaxmed.optim.box import flatten_box
from jaxmed.optim.driver import Driver, GenerationKeys, SearchState, generation_keys
from jaxmed.optim.registry import Algorithm
from jaxmed.optim.result import Result, conclude, present

UNTRACEABLE = (jax.errors.JAXTypeError, jax.errors.JAXIndexError)


def minimize(
    f: Callable[[Any], ArrayLike],
    lower: Any,
    upper: Any,
    optimizer: str | Algorithm = "woa",
    population: int = 30,
    generations: int = 500,
    *,
    key: PRNGKeyArray,
    params: Mapping[str, Any] | None = None,
    jit: bool = True,
) -> Result:
    """Minimise ``f`` between ``lower`` and ``upper``, in ``population × generations`` calls.

    No gradient is needed. ``minimize`` works under ``jax.jit`` and ``jax.vmap``. A NaN or infinite
    value never wins.

    Args:
        f: Takes one solution, shaped like the bounds, and returns a number.
        lower: The least value of each variable, as an array or a pytree of arrays.
        upper: The greatest values, which broadcast against ``lower``.
        optimizer: A name from ``OPTIMIZERS``, or any single-population evosax class.
        population: How many solutions are scored in each generation.
        generations: How many generations are scored. The random first one counts.
        key: The JAX key that all of the search's random numbers follow from.
        params: Values for the optimizer's own parameters, by name. They may be traced.
        jit: False calls ``f`` from Python, on NumPy arrays, so that it may do anything.

    Returns:
        The best solution, its value, and the best value so far after each generation.

    >>> result = minimize(lambda x: jnp.sum((x - 1) ** 2), [-5, -5], [5, 5], key=jax.random.key(0))
    >>> result.best_solution.round(1).tolist()
    [1.0, 1.0]
    """
    if isinstance(key, int):
        raise JaxmedError(f"key must be a JAX key, such as jax.random.key({key})")
    if not jit:
        search = AskTell(lower, upper, optimizer, population, generations, key=key, params=params)
        for _ in range(generations):
            leaves, structure = jax.tree.flatten(search.ask())
            search.tell(
                [f(jax.tree.unflatten(structure, one)) for one in zip(*leaves, strict=True)]
            )
        return search.result

    box = flatten_box(lower, upper)
    driver = Driver.create(optimizer, box.lower, box.upper, population, generations, params)
    traced = trace_objective(lambda point: f(box.unravel(point)), box.lower)
    evaluate = jax.jit(functools.partial(jax.core.eval_jaxpr, traced.jaxpr))
    shapes = [
        jax.ShapeDtypeStruct(jnp.shape(x), jnp.result_type(x)) for x in [*traced.consts, box.lower]
    ]
    objective = _Objective(f, evaluate.lower(shapes[:-1], shapes[-1]).as_text(), traced.jaxpr)
    return present(_solve(objective, traced.consts, driver, generations, key), box.unravel)


def trace_objective(function: Callable[[Point], ArrayLike], point: Point) -> Any:
    """Return the closed jaxpr of a function of one point, or say why it cannot be an objective."""
    try:
        traced = jax.make_jaxpr(function)(point)
    except UNTRACEABLE as error:
        raise JaxmedError(
            "JAX cannot trace the function: write it with jax.numpy, or pass jit=False"
        ) from error
    if [value.size for value in traced.out_avals] != [1]:
        raise JaxmedError(f"the function must return one number, not {traced.out_avals}")
    return traced


def evolve(
    driver: Driver, score: Callable[[Points], Fitness], generations: int, key: PRNGKeyArray
) -> Result:
    """Run a whole search as one loop, on a function that scores a whole population."""

    def step(search: SearchState, keys: GenerationKeys) -> tuple[SearchState, Scalar]:
        search = driver.ask(keys, search)
        search = driver.tell(keys, search, score(search.points))
        return search, search.best_fitness

    keys = jax.vmap(generation_keys, (None, 0))(key, jnp.arange(generations))
    first = driver.scatter(keys[0])
    first = driver.tell(keys[0], first, score(first.points))
    last, history = jax.lax.scan(step, first, keys[1:])
    return conclude(last.best_solution, jnp.append(first.best_fitness, history))


@functools.cache
def dry_run(kind: Any, population: int) -> bool:
    """Trace a search without running it, so that an optimizer that JAX cannot trace fails early.

    Returns:
        Whether the optimizer calls LAPACK, which is unsafe in several threads at once.
    """
    driver = Driver.create(kind, -jnp.ones(2), jnp.ones(2), population, 2)
    search = functools.partial(evolve, driver, lambda points: points[:, 0], 2)
    try:
        return hardware.calls_lapack(search, jax.random.key(0))
    except Exception as error:
        cause = str(error).partition("\n")[0]
        raise JaxmedError(f"JAX cannot trace the optimizer {kind.__name__}: {cause}") from error


@dataclass(frozen=True)
class _Objective:
    """A traced function as a key for JAX's cache of compiled programs.

    The function alone would be a stale key once a variable that it reads has changed. Its
    lowered ``text`` holds all such values, except the arrays that are passed in at each call.
    """

    function: Callable[[Any], ArrayLike] = field(hash=False)
    text: str
    jaxpr: Any = field(compare=False)


@functools.partial(jax.jit, static_argnames=("objective", "generations"))
def _solve(
    objective: _Objective, constants: Any, driver: Driver, generations: int, key: PRNGKeyArray
) -> Result:
    def score(points: Points) -> Fitness:
        (values,) = jax.vmap(lambda x: jax.core.eval_jaxpr(objective.jaxpr, constants, x))(points)
        return values.reshape(len(points))

    return evolve(driver, score, generations, key)
