"""Time mealpy on Rastrigin, with a process for each core and a fixed number of evaluations."""

import json
import multiprocessing
import os
import sys
import time

import mealpy
import numpy as np

JOB = json.loads(sys.argv[1])
OPTIMIZERS = {
    "woa": mealpy.WOA.OriginalWOA,
    "gwo": mealpy.GWO.OriginalGWO,
    "mfo": mealpy.MFO.OriginalMFO,
    "mvo": mealpy.MVO.OriginalMVO,
    "hho": mealpy.HHO.OriginalHHO,
    "pso": mealpy.PSO.OriginalPSO,
    "de": mealpy.DE.OriginalDE,
    "cma-es": mealpy.ES.CMA_ES,
}


def run(seed: int) -> tuple[float, int, list[float]]:
    calls = 0

    def rastrigin(x: np.ndarray) -> float:
        nonlocal calls
        calls += 1
        return (x * x - 10 * np.cos(2 * np.pi * x)).sum() + 10 * len(x)

    side = [5.12] * JOB["dimensions"]
    bounds = mealpy.FloatVar(lb=np.negative(side), ub=side)
    problem = {"obj_func": rastrigin, "bounds": bounds, "minmax": "min", "log_to": None}
    optimizer = OPTIMIZERS[JOB["optimizer"]](epoch=JOB["generations"], pop_size=JOB["population"])
    limit = {"max_fe": JOB["generations"] * JOB["population"]}
    best = optimizer.solve(problem, termination=limit, seed=seed)
    return best.target.fitness, calls, best.solution.tolist()


if __name__ == "__main__":
    with multiprocessing.Pool(len(os.sched_getaffinity(0))) as pool:
        began = time.perf_counter()
        best, calls, points = zip(*pool.map(run, range(JOB["runs"]), chunksize=1), strict=True)
        seconds = time.perf_counter() - began
    facts = {"seconds": seconds, "median": np.median(best), "calls": np.mean(calls)}
    print(json.dumps(facts | {"point": points[0], "value": best[0]}))
