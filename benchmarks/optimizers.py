"""Time each optimizer beside mealpy, and its growth with agents and dimensions.

    python benchmarks/optimizers.py --peers PYTHON

docs/performance.md gives the method and the current figures.
"""

import argparse
import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from peer_process import PEERS, ratio, run

import jaxmed
from jaxmed import hardware
from jaxmed.experiments.classic import rastrigin, sphere
from jaxmed.optim import OPTIMIZERS, Swarm

JOB = {"runs": 30, "population": 30, "generations": 500, "dimensions": 30}
IN_MEALPY = ("woa", "gwo", "mfo", "mvo", "hho", "pso", "de", "cma-es")
OURS = [name for name, kind in OPTIMIZERS.items() if issubclass(kind, Swarm)]


def timed(work: Callable[[], np.ndarray]) -> tuple[float, list[float], np.ndarray]:
    """Return the seconds of a first call, those of later ones, and the result."""
    seconds: list[float] = []
    while len(seconds) < 2 or (len(seconds) < 10 and sum(seconds[1:]) < 3):
        began = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - began)
    return seconds[0], seconds[1:], result


def textbook_rastrigin(x: jax.Array) -> jax.Array:
    return jnp.sum(x**2 - 10 * jnp.cos(2 * jnp.pi * x) + 10)


def many_runs(name: str, function: Callable) -> tuple[float, list[float], np.ndarray]:
    """Vmap ``minimize`` over the seeds, a share of them for each core."""
    side = np.full(JOB["dimensions"], 5.12)

    def solve(seed: jax.Array) -> jax.Array:
        budget = JOB["population"], JOB["generations"]
        return jaxmed.minimize(
            function, -side, side, name, *budget, key=jax.random.key(seed)
        ).best_fitness

    solve_all = jax.jit(jax.vmap(solve))
    threads = 1 if hardware.calls_lapack(solve, 0) else hardware.cores()
    shares = np.array_split(np.arange(JOB["runs"]), threads)
    jax.clear_caches()
    return timed(
        lambda: np.concatenate([*hardware.thread_map(lambda s: np.asarray(solve_all(s)), shares)])
    )


def beside_mealpy(names: list[str], peers: Path) -> None:
    """Both sides get the textbook formula. The suite's own, with a faster cosine, has no ratio."""
    print("optimizer, mealpy s, cold s, ratio, warm s, ratio, the suite's s, both median bests")
    for name in names:
        peer = dict.fromkeys(["seconds", "median"], np.nan)
        if name in IN_MEALPY:
            peer = run(peers, PEERS / "mealpy_rastrigin.py", json.dumps(JOB | {"optimizer": name}))
            if abs(peer["calls"] / (JOB["population"] * JOB["generations"]) - 1) > 0.01:
                sys.exit(f"mealpy's {name} made {peer['calls']} evaluations")
        cold, warm, best = many_runs(name, textbook_rastrigin)
        _, by_series, _ = many_runs(name, rastrigin)
        if name in IN_MEALPY and not np.isclose(rastrigin(np.array(peer["point"])), peer["value"]):
            sys.exit("the two sides did not minimise the same function")
        print(
            f"{name:9} {peer['seconds']:9.1f} {cold:8.2f} {peer['seconds'] / cold:6.1f}"
            f" {np.median(warm):8.3f} {ratio([peer['seconds']], warm):>18}"
            f" {np.median(by_series):8.3f}   {peer['median']:.3g}, {np.median(best):.3g}",
            flush=True,
        )


def growth(names: list[str]) -> None:
    shapes = [(n, 30) for n in (100, 1000, 10_000)] + [(30, n) for n in (100, 1000, 10_000)]
    print("ns for each coordinate, at agents × dimensions:", *(f"{n}×{d}" for n, d in shapes))
    for name in names:
        costs = []
        for count, dimensions in shapes:
            arguments = sphere, -1, jnp.ones(dimensions), name, count, 100
            _, warm, _ = timed(
                lambda a=arguments: np.asarray(jaxmed.minimize(*a, key=jax.random.key(0)).history)
            )
            costs.append(1e9 * np.median(warm) / (100 * count * dimensions))
        print(f"{name:9}", *(f"{cost:7.1f}" for cost in costs), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peers", type=Path, help="a Python with mealpy; without it, time growth")
    parser.add_argument("--optimizers", nargs="+", choices=OPTIMIZERS)
    given = parser.parse_args()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # mealpy has a process for each core.
    jax.config.update("jax_enable_x64", True)  # As NumPy is, under mealpy.
    if given.peers:
        beside_mealpy(given.optimizers or list(OPTIMIZERS), given.peers)
    else:
        growth(given.optimizers or OURS)
