"""A check that an optimizer keeps the contract that our searches rely on."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from jaxmed.errors import JaxmedError
from jaxmed.optim.base import Swarm
from jaxmed.optim.driver import Driver, GenerationKeys, SearchState, generation_keys
from jaxmed.optim.registry import Algorithm, find_optimizer

GENERATIONS = 60
LOWER, UPPER = (-5.0, 1.0, -2.0), (5.0, 4.0, -2.0)  # Off centre, and one side has no length.

COSTS: dict[str, Callable[[Array], Array]] = {
    "a bowl": lambda bowl: bowl,
    "negative costs": lambda bowl: bowl - 20,
    "a constant cost": lambda bowl: 0 * bowl,
    "some NaN costs": lambda bowl: jnp.where(jnp.sin(50 * bowl) < -0.5, jnp.nan, bowl),
    "some infinite costs": lambda bowl: jnp.where(jnp.sin(50 * bowl) < -0.5, -jnp.inf, bowl),
    "only NaN costs": lambda bowl: jnp.nan * bowl,
}


def check_optimizer(optimizer: str | Algorithm, population: int = 12) -> None:
    """Raise a ``JaxmedError`` that lists each way in which ``optimizer`` breaks the contract.

    The optimizer runs under jit, scan and vmap, in float32 and float64, on ordinary, negative,
    constant and non-finite costs. Its points must be finite, inside the box and of the right type;
    its best must be the best that it was told; its moves must follow from its key; and it must
    improve on its start. A ``Swarm`` also runs at its least population, and on a pytree in a
    plain evosax loop.

    Args:
        optimizer: A class, or any name that ``minimize`` takes.
        population: The size of population to try it with.

    >>> class Unfinished(Swarm):
    ...     def propose(self, key, state, params):
    ...         raise NotImplementedError("no rule yet")
    >>> check_optimizer(Unfinished)
    Traceback (most recent call last):
    jaxmed.errors.JaxmedError: Unfinished fails in float32: no rule yet
    """
    kind = find_optimizer(optimizer)
    least = kind.least_population if issubclass(kind, Swarm) else population
    checks: dict[str, Callable[[], Iterable[str]]] = {
        "in float32": functools.partial(_search_faults, kind, population, 3, False),
        "in float64, with one dimension and the least population": functools.partial(
            _search_faults, kind, least, 1, True
        ),
    }
    if issubclass(kind, Swarm):
        checks["in a plain evosax loop"] = functools.partial(_plain_loop_faults, kind, population)
    faults = []
    for setting, check in checks.items():
        try:
            faults += [f"{setting}, {fault}" for fault in check()]
        except Exception as error:
            cause = str(error).partition("\n")[0]
            raise JaxmedError(f"{kind.__name__} fails {setting}: {cause}") from error
    if faults:
        raise JaxmedError(f"{kind.__name__} breaks the contract: {'; '.join(faults)}")


def _search_faults(kind: Algorithm, population: int, dimensions: int, wide: bool) -> list[str]:
    with jax.enable_x64(wide):
        lower, upper = jnp.array(LOWER[:dimensions]), jnp.array(UPPER[:dimensions])
        driver = Driver.create(kind, lower, upper, population, GENERATIONS)
        keys = jax.vmap(jax.random.key)(jnp.array([0, 0, 1, 2]))
        search = jax.jit(jax.vmap(functools.partial(_record, driver), (0, None)))
        records = {name: jax.device_get(search(keys, i)) for i, name in enumerate(COSTS)}

    faults = []
    for name, (points, asked, fitness, best) in records.items():
        told = np.where(np.isfinite(fitness), fitness, np.inf).min(axis=2)
        holds = {
            "its points are not finite": np.isfinite(asked).all(),
            "its points leave the box": not (
                (points < np.array(lower)) | (points > np.array(upper))
            ).any(),
            "its points change type": points.dtype == lower.dtype,
            "it loses its best": np.array_equal(best, np.minimum.accumulate(told, axis=1)),
            "one key gives two searches": np.array_equal(points[0], points[1], equal_nan=True),
        }
        if name in ("a bowl", "negative costs") and dimensions > 1:
            holds["it does not improve"] = np.median(best[:, -1] - best[:, 0]) < 0
        faults += [f"on {name}: {fault}" for fault, held in holds.items() if not held]
    return faults


def _record(
    driver: Driver, key: PRNGKeyArray, cost: Array
) -> tuple[Float[Array, "generation ..."], ...]:
    """Run a search. Return its points, as scored and as asked, their costs, and its best."""

    def tell(keys: GenerationKeys, search: SearchState) -> tuple[SearchState, Any]:
        fitness = jax.lax.switch(cost, list(COSTS.values()), ((search.points - 3) ** 2).sum(axis=1))
        search = driver.tell(keys, search, fitness)
        return search, (search.points, search.asked, fitness, search.best_fitness)

    keys = jax.vmap(generation_keys, (None, 0))(key, jnp.arange(GENERATIONS))
    search, first = tell(keys[0], driver.scatter(keys[0]))
    _, later = jax.lax.scan(
        lambda search, keys: tell(keys, driver.ask(keys, search)), search, keys[1:]
    )
    return jax.tree.map(lambda one, rest: jnp.concatenate([one[None], rest]), first, later)


def _plain_loop_faults(kind: Algorithm, population: int) -> Iterator[str]:
    def cost(solutions: dict[str, Array]) -> np.ndarray:
        return np.square(solutions["matrix"]).sum(axis=(1, 2)) + np.square(solutions["scalar"])

    rng, key = np.random.default_rng(0), jax.random.key(0)
    shapes = {"matrix": (2, 2), "scalar": ()}
    solutions: Any = {
        name: jnp.asarray(rng.normal(size=(population, *s))) for name, s in shapes.items()
    }
    algorithm = kind(population, jax.tree.map(lambda leaf: leaf[0], solutions))
    params = algorithm.default_params
    state = algorithm.init(key, solutions, cost(solutions), params)
    for generation in range(1, 4):
        keys = generation_keys(key, generation)
        solutions, state = algorithm.ask(keys[0], state, params)
        state, _ = algorithm.tell(keys[1], solutions, cost(solutions), state, params)
    if not np.isfinite(cost(solutions)).all():
        yield "without bounds: its points are not finite"
