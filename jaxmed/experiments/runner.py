"""Optimizers × problems × seeds, at equal numbers of evaluations.

All seeds advance in one vmapped program. An optimizer's step and a problem's function are compiled
apart, so compiling grows with optimizers + problems and not with their product.
"""

import functools
import itertools
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float, Key

from jaxmed import draws, hardware
from jaxmed.errors import JaxmedError
from jaxmed.experiments.problem import Problem, TuningProblem
from jaxmed.introspection import fingerprint
from jaxmed.optim.box import flatten_box
from jaxmed.optim.driver import Driver, SearchState, generation_keys
from jaxmed.optim.solve import dry_run, trace_objective
from jaxmed.progress import SILENT, Advance, Progress
from jaxmed.search import Search

SHIFT = 0.8  # A shifted optimum is drawn in this much of each side, about the middle.

SeedKeys = Key[Array, "seed 2"]
Scorer = Callable[[SeedKeys, Float[Array, "seed population dimension"]], Any]


class Curves(NamedTuple):
    """The best value so far of one optimizer on one problem, less its minimum if that is known."""

    optimizer: str
    problem: str
    shifted: bool
    is_error: bool
    best: Float[np.ndarray, "seed generation"]


class CurveStore(NamedTuple):
    """Curves that are known, and what to call with each new one, by their ``run_names``."""

    names: Mapping[tuple[str, str, bool], str]
    known: Mapping[str, np.ndarray]
    keep: Callable[[str, np.ndarray], None]


@dataclass(frozen=True, eq=False)
class _Job:
    name: str
    optimizer: str
    problem: Problem
    shifted: bool
    driver: Driver
    score: Scorer
    alone: bool  # Whether it is unsafe beside another job.


def run_names(
    optimizers: Mapping[str, Any], problems: Sequence[Problem]
) -> dict[tuple[str, str, bool], str]:
    """Name each optimizer's runs on each problem. A change to either's code is a new name."""
    kinds, names = {name: fingerprint(kind) for name, kind in optimizers.items()}, {}
    for problem in problems:
        with jax.enable_x64(True):
            lower, upper = _box(problem)
            code = (
                jax.jit(problem.function).lower(lower).as_text()
                if problem.jit
                else fingerprint(problem.function)
            )
        facts = code, lower.tolist(), upper.tolist(), problem.minimum, problem.noise
        own = f"{problem.name} {zlib.crc32(repr(facts).encode()):08x}"
        for shifted in (True, False) if problem.moved else (False,):
            for name, kind in kinds.items():
                names[name, problem.name, shifted] = f"{name} {kind}, {own}{', shifted' * shifted}"
    return names


def run_comparison(
    optimizers: Mapping[str, Any],
    problems: Sequence[Problem],
    seeds: Sequence[int],
    population: int,
    generations: int,
    store: CurveStore,
    progress: Progress = SILENT,
) -> list[Curves]:
    """Run in float64. For one seed, all optimizers get the same first generation and shift."""
    callers_mode = bool(jax.enable_x64.value)
    with jax.enable_x64(True):
        keys = list(_all_keys(np.array(seeds), np.arange(generations)))
        jobs = []
        for problem in problems:
            lower, upper = _box(problem)
            alone = not problem.jit or hardware.calls_lapack(problem.function, lower)
            drivers = {
                name: Driver.create(kind, lower, upper, population, generations)
                for name, kind in optimizers.items()
            }
            for shifted in (True, False) if problem.moved else (False,):
                targets = _targets(problem, lower, upper, seeds) if shifted else None
                score = _score(problem, targets, callers_mode)
                jobs += [
                    _Job(
                        store.names[name, problem.name, shifted],
                        name,
                        problem,
                        shifted,
                        driver,
                        score,
                        alone or dry_run(optimizers[name], population),
                    )
                    for name, driver in drivers.items()
                ]

    found = {job: store.known[job.name] for job in jobs if job.name in store.known}
    left = [job for job in jobs if job not in found]
    work = sum(job.driver.lower.size for job in left) * generations
    with progress.stage("Comparing", work) as advance:

        def run(job: _Job) -> tuple[_Job, np.ndarray]:
            if isinstance(job.problem, TuningProblem):
                search = Search(optimizers[job.optimizer], population, generations)
                return job, job.problem.curves(search, seeds, advance)
            with jax.enable_x64(True):
                best = _search(job.driver, job.score, keys, advance)
            return job, best if job.problem.minimum is None else _errors(job.problem, best)

        together = hardware.thread_map(run, [job for job in left if not job.alone])
        for job, best in itertools.chain(together, (run(job) for job in left if job.alone)):
            found[job] = best
            store.keep(job.name, best)
    return [
        Curves(
            job.optimizer,
            job.problem.name,
            job.shifted,
            job.problem.minimum is not None,
            found[job],
        )
        for job in jobs
    ]


@jax.jit
def _all_keys(seeds: Array, generations: Array) -> Key[Array, "generation seed 2"]:
    by_seed = jax.vmap(generation_keys, (0, None))
    return jax.vmap(by_seed, (None, 0))(jax.vmap(jax.random.key)(seeds), generations)


def _search(
    driver: Driver, score: Scorer, keys: Sequence[SeedKeys], advance: Advance
) -> np.ndarray:
    search, best = _scatter(driver, keys[0]), []
    for now, following in zip(keys, [*keys[1:], keys[0]], strict=True):
        search = _step(driver, now, following, search, score(now, search.points))
        best.append(np.array(search.best_fitness))
        advance(driver.lower.size)
    return np.stack(best, axis=1)


@functools.partial(hardware.program, one_core=True)
def _scatter(driver: Driver, keys: SeedKeys) -> SearchState:
    return jax.vmap(driver.scatter)(keys)


@functools.partial(hardware.program, one_core=True)
def _step(
    driver: Driver, now: SeedKeys, following: SeedKeys, search: SearchState, fitness: Array
) -> SearchState:
    return jax.vmap(driver.ask)(following, jax.vmap(driver.tell)(now, search, fitness))


def _box(problem: Problem) -> tuple[Array, Array]:
    """Check a problem before anything runs, and return its bounds."""
    try:
        lower, upper, unravel = flatten_box(problem.lower, problem.upper)
        if getattr(unravel(lower), "ndim", None) != 1:
            raise JaxmedError("its bounds must be vectors")
        if problem.jit:
            trace_objective(problem.function, lower.astype(float))
    except JaxmedError as error:
        raise JaxmedError(f"problem {problem.name}: {error}") from error
    return lower.astype(float), upper.astype(float)


def _targets(problem: Problem, lower: Array, upper: Array, seeds: Sequence[int]) -> np.ndarray:
    low, high, name = np.asarray(lower), np.asarray(upper), zlib.crc32(problem.name.encode())
    offsets = [np.random.default_rng([seed, name]).uniform(-0.5, 0.5, low.size) for seed in seeds]
    return (low + high) / 2 + SHIFT * np.array(offsets) * (high - low)


def _score(problem: Problem, targets: np.ndarray | None, callers_mode: bool) -> Scorer:
    """Return the function that scores a generation of every seed."""
    function: Any = problem.function if targets is None else problem.moved
    shifts = () if targets is None else (targets,)

    def add_noise(keys: SeedKeys, values: Any) -> Any:
        if not problem.noise:
            return values
        noise = jax.vmap(lambda pair: draws.uniform(pair[1], values.shape[1:], stream=2))(keys)
        return values + problem.noise * noise

    def traced(keys: SeedKeys, points: Array) -> Array:
        values = jax.vmap(jax.vmap(function, (0, *[None] * len(shifts))))(points, *shifts)
        return add_noise(keys, values.reshape(points.shape[:2]).astype(float))

    def on_host(keys: SeedKeys, points: Array) -> Any:
        by_seed = zip(np.array(points), *shifts, strict=True)
        with jax.enable_x64(callers_mode):
            values = np.array([function(*arguments) for arguments in by_seed], float)
        if values.shape != points.shape[:2]:
            raise JaxmedError(f"problem {problem.name} must return a number for each row of points")
        return add_noise(keys, values)

    return hardware.program(traced, one_core=True) if problem.jit else on_host


def _errors(problem: Problem, best: np.ndarray) -> np.ndarray:
    """Rounding may put a value just below the minimum. Far below, the minimum is wrong."""
    errors = best - problem.minimum
    if errors.min() < -1e-6 * max(1, np.abs(best.min())):
        raise JaxmedError(f"problem {problem.name} reached {best.min()}, below its minimum")
    return np.maximum(errors, 0)
