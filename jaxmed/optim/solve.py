"""Minimise a function over a box."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from jaxmed.errors import JaxmedError
from jaxmed.optim.base import Fitness, Points, Scalar
from jaxmed.optim.box import flatten_box
from jaxmed.optim.driver import Driver, Run
from jaxmed.optim.registry import Algorithm


class Result(NamedTuple):
    """``history`` is the best fitness so far, after each generation."""

    best_solution: Any
    best_fitness: Scalar
    history: Float[Array, " generation"]


def minimize(
    f: Callable[[Any], ArrayLike],
    lower: Any,
    upper: Any,
    optimizer: str | Algorithm = "woa",
    population: int = 30,
    generations: int = 500,
    *,
    key: PRNGKeyArray,
) -> Result:
    """Minimise ``f`` between ``lower`` and ``upper``, in ``population × generations`` calls.

    ``f`` takes one solution, shaped like the bounds (arrays or pytrees), and returns a number.
    A NaN or infinite value never wins. ``minimize`` works under ``jax.jit`` and ``jax.vmap``.

    >>> result = minimize(lambda x: jnp.sum((x - 1) ** 2), [-5, -5], [5, 5], key=jax.random.key(0))
    >>> bool(result.best_fitness < 1e-3)
    True
    """
    box = flatten_box(lower, upper)
    driver = Driver.create(optimizer, box.lower, box.upper, population, generations, key)
    traced = jax.make_jaxpr(lambda point: f(box.unravel(point)))(box.lower)
    if [value.size for value in traced.out_avals] != [1]:
        raise JaxmedError(f"f must return one number, not {traced.out_avals}")
    result = _solve(
        _Objective(f, str(traced.jaxpr), traced.jaxpr), traced.consts, driver, generations
    )
    return result._replace(best_solution=box.unravel(result.best_solution))


def evolve(driver: Driver, score: Callable[[Array, Points], Fitness], generations: int) -> Result:
    """Run a whole search as one loop. ``score`` is given each generation's number and points."""

    def step(run: Run, generation: Array) -> tuple[Run, Scalar]:
        points, run = driver.ask(generation, run)
        run = driver.tell(generation, run, points, score(generation, points))
        return run, run.best_fitness

    points = driver.scatter()
    first = driver.start(points, score(jnp.array(0), points))
    last, history = jax.lax.scan(step, first, jnp.arange(1, generations))
    return Result(last.best_solution, last.best_fitness, jnp.append(first.best_fitness, history))


@dataclass(frozen=True)
class _Objective:
    """A traced function as a key for JAX's cache of compiled programs.

    The function alone would be a stale key once a variable that it reads has changed.
    """

    function: Callable[[Any], ArrayLike] = field(hash=False)
    text: str
    jaxpr: Any = field(compare=False)


@functools.partial(jax.jit, static_argnames=("objective", "generations"))
def _solve(objective: _Objective, constants: Any, driver: Driver, generations: int) -> Result:
    def score(_: Array, points: Points) -> Fitness:
        (values,) = jax.vmap(lambda x: jax.core.eval_jaxpr(objective.jaxpr, constants, x))(points)
        return values.reshape(len(points)).astype(points.dtype)

    return evolve(driver, score, generations)
