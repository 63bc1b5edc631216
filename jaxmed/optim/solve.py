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
from jaxmed.optim.driver import Driver, Keys, Run, generation_keys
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

    ``minimize`` works under ``jax.jit`` and ``jax.vmap``. A NaN or infinite value never wins.

    Args:
        f: Takes one solution, shaped like the bounds (arrays or pytrees), and returns a number.
        optimizer: A name from ``OPTIMIZERS``, or any single-population evosax class.
        params: Values for the optimizer's own parameters, by name. They may be traced.
        jit: False calls ``f`` from Python, on NumPy arrays, so that it may do anything.

    >>> result = minimize(lambda x: jnp.sum((x - 1) ** 2), [-5, -5], [5, 5], key=jax.random.key(0))
    >>> bool(result.best_fitness < 1e-3)
    True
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

    def step(run: Run, keys: Keys) -> tuple[Run, Scalar]:
        run = driver.ask(keys, run)
        run = driver.tell(keys, run, score(run.points))
        return run, run.best_fitness

    keys = jax.vmap(generation_keys, (None, 0))(key, jnp.arange(generations))
    first = driver.scatter(keys[0])
    first = driver.tell(keys[0], first, score(first.points))
    last, history = jax.lax.scan(step, first, keys[1:])
    return conclude(last.best_solution, jnp.append(first.best_fitness, history))


@functools.cache
def rehearse(kind: Any, population: int) -> bool:
    """Trace a search, to raise now what would fail later. Return whether it calls LAPACK."""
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
