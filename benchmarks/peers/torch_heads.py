"""The same heads on the same cached features in PyTorch, with fused optimizers where it has them.

Runs twice: all cores on one candidate, and a process with one core for each candidate.
"""

import json
import multiprocessing
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import nn

FOLDER = Path(sys.argv[1])
JOB = json.loads((FOLDER / "job.json").read_text())
DATA = {name: torch.tensor(array) for name, array in np.load(FOLDER / "features.npz").items()}
ACTIVATIONS = {"relu": nn.ReLU, "leaky_relu": nn.LeakyReLU, "elu": nn.ELU}
torch.set_flush_denormal(True)


def train(candidate: dict) -> float:
    hidden = nn.Linear(DATA["training"].shape[-1], candidate["units"])
    output = nn.Linear(candidate["units"], JOB["classes"])
    for layer in (hidden, output):
        nn.init.kaiming_uniform_(layer.weight, nonlinearity="linear")
        nn.init.zeros_(layer.bias)
    activation, dropout = ACTIVATIONS[candidate["activation"]](), nn.Dropout(candidate["dropout"])
    model = nn.Sequential(hidden, activation, dropout, output)
    groups = [
        {"params": [hidden.weight], "weight_decay": 2 * candidate["l2"]},
        {"params": [hidden.bias, *output.parameters()]},
    ]
    rate, momentum = candidate["learning_rate"], candidate["momentum"]
    optimizer = {
        "adam": lambda: torch.optim.Adam(groups, rate, (momentum, 0.999), fused=True),
        "sgd": lambda: torch.optim.SGD(groups, rate, momentum, fused=True),
        "rmsprop": lambda: torch.optim.RMSprop(groups, rate, 0.9, momentum=momentum, foreach=True),
    }[candidate["optimizer"]]()

    for epoch in DATA["rows"]:
        for rows in epoch.split(candidate["batch_size"]):
            optimizer.zero_grad()
            logits = model(DATA["training"][rows])
            nn.functional.cross_entropy(logits, DATA["training_labels"][rows]).backward()
            optimizer.step()
    with torch.no_grad():
        logits = model.eval()(DATA["validation"])
        return nn.functional.cross_entropy(logits, DATA["validation_labels"]).item()


def measure(apply: Callable, generations: list[list[dict]]) -> dict:
    list(apply(train, generations[0]))
    seconds = []
    for _ in range(JOB["repeats"]):
        began = time.perf_counter()
        fitness = [loss for generation in generations for loss in apply(train, generation)]
        seconds.append(time.perf_counter() - began)
    return {"seconds": seconds, "fitness": fitness}


if __name__ == "__main__":
    results = {}
    context = multiprocessing.get_context("spawn")
    with context.Pool(len(os.sched_getaffinity(0)), torch.set_num_threads, (1,)) as pool:
        for name in ("searched", "random"):
            runs = [measure(apply, JOB[name]) for apply in (map, pool.imap)]
            results[name] = min(runs, key=lambda run: np.median(run["seconds"]))
    print(json.dumps(results))
