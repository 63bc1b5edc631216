"""A population in PyTorch: one candidate at a time, or under ``torch.func.vmap``.

A vmapped group is padded with zeros, and on a GPU its step runs as a CUDA graph. ``captured``
records the step as it is, which is quick, so it has the same groups as jaxmed's. ``compiled`` first
fuses the step, which is slow, so it has one group for each batch size.
"""

import functools
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional
from torch_networks import Weights, adam, descend, logits, own_layout

FOLDER, WAY = Path(sys.argv[1]), sys.argv[2]
JOB = json.loads((FOLDER / "job.json").read_text())
DEVICE = "cuda" if JOB["on_gpu"] else "cpu"
DTYPE = torch.bfloat16 if JOB["mixed"] else torch.float32
torch.set_float32_matmul_precision("high" if JOB["on_gpu"] else "highest")  # As JAX has it.
torch.backends.cudnn.benchmark = WAY != "one at a time"  # There, every shape is new.
torch.compiler.config.recompile_limit = 64


def load(name: str) -> Weights:
    return {
        key: torch.tensor(array, device=DEVICE) for key, array in np.load(FOLDER / name).items()
    }


DATA = load("arrays.npz")
STARTS = [load(f"{number}.npz") for number in range(len(JOB["rates"]))]


def forward(weights: Weights, x: torch.Tensor) -> torch.Tensor:
    return logits({name: tensor.to(DTYPE) for name, tensor in weights.items()}, x.to(DTYPE))


def validate(weights: Weights) -> torch.Tensor:
    return functional.cross_entropy(logits(weights, DATA["validation"]), DATA["validation_labels"])


def batches(size: int) -> list[torch.Tensor]:
    return [rows for order in DATA["epochs"] for rows in order.split(size)]


def alone(number: int) -> float:
    weights = own_layout(STARTS[number])
    optimizer = adam(weights, JOB["rates"][number])
    for rows in batches(JOB["batch_sizes"][number]):
        descend(optimizer, forward(weights, DATA["training"][rows]), DATA["training_labels"][rows])
    with torch.no_grad():
        return validate(weights).item()


def step(
    state: list[Weights], rates: torch.Tensor, count: torch.Tensor, rows: torch.Tensor
) -> None:
    """Adam by hand and in place, since each candidate has its own rate."""
    x, labels = DATA["training"][rows], DATA["training_labels"][rows]
    gradient = torch.func.grad(lambda w: functional.cross_entropy(forward(w, x).float(), labels))
    count += 1
    for name, slope in torch.func.vmap(gradient)(state[0]).items():
        weights, first, second = (part[name] for part in state)
        first.lerp_(slope, 0.1)
        second.lerp_(slope.square(), 0.001)
        move = first / (1 - 0.9**count) / ((second / (1 - 0.999**count)).sqrt() + 1e-8)
        weights -= rates.view(-1, *[1] * (move.ndim - 1)) * move


def captured(work: Callable[[], None]) -> Callable[[], None]:
    """Run once on a side stream, as capturing needs, and then record a graph."""
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        work()
    torch.cuda.current_stream().wait_stream(side)
    with torch.cuda.graph(graph):
        work()
    return graph.replay


def together(group: list[int]) -> Callable[[], list[float]]:
    """Keep the group's tensors in place between runs, as CUDA graphs need."""
    start = {}
    for name in STARTS[0]:
        own = [own_layout({name: STARTS[number][name]})[name] for number in group]
        start[name] = own[0].new_zeros(len(own), *np.max([t.shape for t in own], axis=0))
        for lane, tensor in zip(start[name], own, strict=True):
            lane[tuple(map(slice, tensor.shape))] = tensor
    state = [{name: torch.zeros_like(tensor) for name, tensor in start.items()} for _ in range(3)]
    rates = torch.tensor([JOB["rates"][number] for number in group], device=DEVICE)
    count = torch.zeros((), device=DEVICE)
    batch = JOB["batch_sizes"][group[0]]
    static_rows = torch.zeros(batch, dtype=torch.int64, device=DEVICE)
    arguments = state, rates, count, static_rows
    advance = functools.partial(step, *arguments)
    if JOB["on_gpu"] and WAY == "captured":
        advance = captured(advance)
    elif JOB["on_gpu"]:
        moving = (tensor for part in state for tensor in part.values())
        for tensor in [count, rates, static_rows, *DATA.values(), *moving]:
            torch._dynamo.mark_static_address(tensor)
        compiled = torch.compile(step, mode="reduce-overhead", dynamic=False)
        advance = functools.partial(compiled, *arguments)

    def train() -> list[float]:
        count.zero_()
        for name, tensor in start.items():
            for part, value in zip(state, (tensor, 0 * tensor, 0 * tensor), strict=True):
                part[name].copy_(value)
        for rows in batches(batch):
            static_rows.copy_(rows)
            advance()
        return torch.func.vmap(validate)(state[0]).tolist()

    return train


order, seconds, began = [*range(len(STARTS))], [], time.perf_counter()
if WAY == "one at a time":
    trainings = [lambda: [*map(alone, order)]]
else:
    by_batch = [[n for n in order if JOB["batch_sizes"][n] == b] for b in {*JOB["batch_sizes"]}]
    groups = JOB["groups"] if WAY == "captured" else by_batch
    order, trainings = [n for group in groups for n in group], [*map(together, groups)]
for _ in range(1 + JOB["repeats"]):
    losses = [loss for train in trainings for loss in train()]
    seconds.append(time.perf_counter() - began)
    began = time.perf_counter()
print(json.dumps({"seconds": seconds, "losses": np.array(losses)[np.argsort(order)].tolist()}))
