"""The same CNN in PyTorch: channels-last, fused Adam, and pooling before the ReLU."""

import json
import multiprocessing
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch_networks import adam, descend, logits, own_layout

FOLDER = Path(sys.argv[1])
JOB = json.loads((FOLDER / "job.json").read_text())
DATA = {name: torch.tensor(array) for name, array in np.load(FOLDER / "arrays.npz").items()}
INPUTS = DATA.pop("inputs").split(JOB["batch"])
LABELS = DATA.pop("labels").split(JOB["batch"])
torch.set_flush_denormal(True)


def train(_: int) -> float:
    weights = own_layout(DATA)
    optimizer = adam(weights, JOB["rate"])
    losses = [
        descend(optimizer, logits(weights, x), y) for x, y in zip(INPUTS, LABELS, strict=True)
    ]
    return float(np.mean(losses))


def milliseconds(apply: Callable, candidates: int) -> list[float]:
    times = []
    for _ in range(1 + JOB["repeats"]):
        began = time.perf_counter()
        list(apply(train, range(candidates)))
        times.append(1000 * (time.perf_counter() - began) / (len(INPUTS) * candidates))
    return times[1:]


if __name__ == "__main__":
    cores = len(os.sched_getaffinity(0))
    results = {"loss": train(0), "one candidate": milliseconds(map, 1)}
    with multiprocessing.get_context("spawn").Pool(cores, torch.set_num_threads, (1,)) as pool:
        results["a candidate on each core"] = milliseconds(pool.imap, cores)
    print(json.dumps(results))
