"""A function to minimise in a comparison of optimizers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxmed.errors import JaxmedError
from jaxmed.optim.solve import trace_objective
from jaxmed.progress import Advance


@dataclass(frozen=True, eq=False)
class Problem:
    """A function to minimise, for ``jaxmed.compare``.

    Attributes:
        name: What tables and figures call it.
        function: Maps a vector between ``lower`` and ``upper`` to a number.
        minimum: The least value, if known. Results are then given as the error above it.
        moved: ``moved(x, target)`` is the function with its optimum at ``target``. With it the
            problem is also run shifted, which shows whether an optimizer is drawn to the origin.
        noise: Each evaluation gets uniform noise from 0 to this added.
        jit: False is for a function that JAX cannot trace. It is then given a NumPy matrix with a
            point in each row, and returns a number for each.

    ``around`` fills in ``minimum`` and ``moved``, given where the optimum is:

    >>> bowl = Problem.around("bowl", lambda x: (x**2).sum() + 7, -5, 5, optimum=[0, 0])
    >>> bowl.minimum, float(bowl.moved(np.array([1, 2]), target=np.array([1, 2])))
    (7.0, 7.0)
    """

    name: str
    function: Callable[[Any], Any]
    lower: Any
    upper: Any
    minimum: float | None = None
    moved: Callable[[Any, Any], Any] | None = None
    noise: float = 0.0
    jit: bool = True

    @classmethod
    def around(
        cls,
        name: str,
        function: Callable[[Any], Any],
        lower: Any,
        upper: Any,
        optimum: Any,
        *,
        jit: bool = True,
    ) -> "Problem":
        """Make a problem that can be shifted, from the point where ``function`` is least.

        Shifting exposes what lies outside the box, so the function must be no lower there.
        """
        optimum = np.asarray(optimum, float)
        if {np.shape(lower), np.shape(upper)} - {(), optimum.shape}:
            raise JaxmedError(f"problem {name}: its bounds and its optimum differ in shape")
        lower, upper = np.broadcast_to(lower, optimum.shape), np.broadcast_to(upper, optimum.shape)
        with jax.enable_x64(True):
            if jit:
                trace_objective(function, jnp.asarray(optimum))
            minimum = jax.jit(function)(optimum) if jit else function(optimum[None])

        def moved(x: Any, target: Any) -> Any:
            return function(x - target + optimum)

        return cls(name, function, lower, upper, np.asarray(minimum).item(), moved, jit=jit)


class TuningProblem(Problem):
    """A real search for hyperparameters, which goes through the same loop as ``fit``'s.

    Its ``function`` takes a ``Search`` and a key, and returns the trials.
    """

    def curves(self, search: Any, seeds: Sequence[int], advance: Advance) -> np.ndarray:
        """Return each seed's least validation loss by the end of each generation."""
        run: Any = self.function
        fitness = []
        for seed in seeds:
            fitness.append([trial.fitness for trial in run(search, jax.random.key(seed))])
            advance(np.size(self.lower) * search.generations / len(seeds))
        by_generation = np.reshape(fitness, (len(seeds), search.generations, -1)).min(axis=2)
        return np.minimum.accumulate(by_generation, axis=1)
