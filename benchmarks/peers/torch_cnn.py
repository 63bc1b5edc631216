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
from torch.nn import functional

FOLDER = Path(sys.argv[1])
JOB = json.loads((FOLDER / "job.json").read_text())
DATA = {name: torch.tensor(array) for name, array in np.load(FOLDER / "arrays.npz").items()}
INPUTS = DATA.pop("inputs").permute(0, 3, 1, 2).split(JOB["batch"])
LABELS = DATA.pop("labels").split(JOB["batch"])
torch.set_flush_denormal(True)


def train(_: int) -> float:
    weights = {name: tensor.clone() for name, tensor in DATA.items()}
    for name in (f"blocks/{block}/kernel" for block in range(3)):
        kernel = weights[name].permute(3, 2, 0, 1)
        weights[name] = kernel.contiguous(memory_format=torch.channels_last)
    optimizer = torch.optim.Adam(
        [w.requires_grad_() for w in weights.values()], JOB["rate"], fused=True
    )

    def layer(name: str) -> tuple[torch.Tensor, torch.Tensor]:
        return weights[f"{name}/kernel"], weights[f"{name}/bias"]

    def dense(x: torch.Tensor, name: str) -> torch.Tensor:
        kernel, bias = layer(name)
        return torch.addmm(bias, x.flatten(1), kernel.flatten(0, -2))

    losses = []
    for x, labels in zip(INPUTS, LABELS, strict=True):
        for block in range(3):
            x = functional.conv2d(x, *layer(f"blocks/{block}"), padding=1)
            x = functional.max_pool2d(x, 2).relu_()
        logits = dense(dense(x.permute(0, 2, 3, 1), "head/hidden").relu_(), "head/output")
        loss = functional.cross_entropy(logits, labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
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
