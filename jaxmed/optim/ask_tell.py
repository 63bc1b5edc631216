"""A search whose candidates are scored outside JAX's reach."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from jaxmed.errors import JaxmedError
from jaxmed.optim.box import flatten_box
from jaxmed.optim.driver import Driver, generation_keys
from jaxmed.optim.registry import Algorithm
from jaxmed.optim.result import Result, conclude, present


class AskTell:
    """A search in which the caller scores each generation, in any way, outside JAX if need be.

    The arguments are those of ``minimize``, and one key gives the same search in both.

    >>> search = AskTell([-5, -5], [5, 5], population=10, generations=40, key=jax.random.key(0))
    >>> for _ in range(40):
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
        params: Mapping[str, Any] | None = None,
    ) -> None:
        lower, upper, self._unravel = flatten_box(lower, upper)
        self._driver = Driver.create(optimizer, lower, upper, population, generations, params)
        self._key, self._keys = key, generation_keys(key, 0)
        self._search, self._waiting = self._driver.scatter(self._keys), True
        self._history: list[np.ndarray] = []

    def ask(self) -> Any:
        """Return the solutions to score, stacked, as NumPy arrays. They stay until ``tell``."""
        if not self._waiting:
            self._keys = generation_keys(self._key, len(self._history))
            self._search, self._waiting = self._driver.ask(self._keys, self._search), True
        return jax.tree.map(np.array, jax.vmap(self._unravel)(self._search.points))

    def tell(self, fitness: Any) -> None:
        """Take a number for each solution of the last ``ask``. Lower is better."""
        if not self._waiting:
            raise JaxmedError("tell needs an ask before it")
        fitness, count = np.asarray(fitness, self._search.points.dtype), len(self._search.points)
        if fitness.shape not in [(count,), (count, 1)]:
            raise JaxmedError(f"expected {count} fitness values, not shape {fitness.shape}")
        self._search = self._driver.tell(self._keys, self._search, fitness.ravel())
        self._waiting = False
        self._history.append(np.array(self._search.best_fitness))

    @property
    def result(self) -> Result:
        if not self._history:
            raise JaxmedError("nothing has been scored yet")
        return present(conclude(self._search.best_solution, np.stack(self._history)), self._unravel)
