"""A search whose candidates are scored outside JAX's reach."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from jaxmed.errors import JaxmedError
from jaxmed.optim.base import Points, Scalar
from jaxmed.optim.box import flatten_box
from jaxmed.optim.driver import Driver, Run
from jaxmed.optim.registry import Algorithm
from jaxmed.optim.solve import Result


class AskTell:
    """``minimize`` turned inside out: the caller scores each generation.

    >>> search = AskTell([-5, -5], [5, 5], population=10, generations=20, key=jax.random.key(0))
    >>> for _ in range(20):
    ...     search.tell([float(x @ x) for x in search.ask()])
    >>> bool(search.result.best_fitness < 1e-2)
    True
    """

    def __init__(
        self,
        lower: Any,
        upper: Any,
        optimizer: str | Algorithm = "woa",
        population: int = 30,
        generations: int = 500,
        *,
        key: PRNGKeyArray,
    ) -> None:
        self._box = box = flatten_box(lower, upper)
        self._driver = Driver.create(optimizer, box.lower, box.upper, population, generations, key)
        self._points: Points | None = self._driver.scatter()
        self._run: Run | None = None
        self._history: list[Scalar] = []

    def ask(self) -> Any:
        """Return the solutions to score, stacked. They stay the same until ``tell``."""
        if self._points is None:
            self._points, self._run = self._driver.ask(len(self._history), self._run)
        return jax.vmap(self._box.unravel)(self._points)

    def tell(self, fitness: Any) -> None:
        """Take a number for each solution of the last ``ask``. Lower is better."""
        if self._points is None:
            raise JaxmedError("tell needs an ask before it")
        fitness = jnp.asarray(fitness, self._points.dtype)
        if fitness.shape != (len(self._points),):
            raise JaxmedError(f"expected {len(self._points)} fitness values, not {fitness.shape}")
        if self._run is None:
            run = self._driver.start(self._points, fitness)
        else:
            run = self._driver.tell(len(self._history), self._run, self._points, fitness)
        self._run, self._points = run, None
        self._history.append(run.best_fitness)

    @property
    def result(self) -> Result:
        if self._run is None:
            raise JaxmedError("nothing has been scored yet")
        best = self._box.unravel(self._run.best_solution)
        return Result(best, self._run.best_fitness, jnp.asarray(jax.device_get(self._history)))
