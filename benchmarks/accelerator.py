"""Check the vmapped placement on this device, and time it beside PyTorch.

    python benchmarks/accelerator.py [--peers PYTHON] [--precision float32] [--form grouped]

It needs no network and no data, and gives up on a peer that would take it past ten minutes.
On a CPU it trains fewer candidates for less long, which shows only that it works.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import jax
import numpy as np
from flax import nnx
from peer_process import PEERS, ratio, run, spread

from jaxmed import hardware
from jaxmed.models import NETWORKS, Trunk, get_weights
from jaxmed.models.kernels import convolution
from jaxmed.training import Candidate, Examples, Stage, Threaded, Trainer, Vmapped, draw_epoch
from jaxmed.training.chunk import Task, padding_share
from jaxmed.training.forms import time_forms
from jaxmed.training.placements import is_mixed

CLASSES, REPEATS, DEADLINE = 3, 3, time.monotonic() + 570
FAILED: list[str] = []
# An example's shape, the population, and the ranges of the widths, which are WOAENet's.
POPULATIONS = {
    "dense-head": ((1280,), 256, {"units": (64, 512)}),
    "lvm": (
        (32, 32, 3),
        32,
        {"filters1": (16, 32), "filters2": (32, 64), "filters3": (64, 128), "units": (64, 256)},
    ),
}


def examples(name: str, count: int) -> Examples:
    shape, labels = POPULATIONS[name][0], np.arange(count) % CLASSES
    signs = np.random.default_rng(0).normal(size=(CLASSES, 1, *shape))
    noise = np.random.default_rng(count).normal(size=(count, 1, *shape))
    return Examples((noise + 0.03 * signs[labels]).astype(np.float32), labels)


def population(name: str, dropout: float) -> list[Candidate]:
    rng, (_, count, widths) = np.random.default_rng(0), POPULATIONS[name]
    return [
        Candidate(
            10 ** rng.uniform(-4.5, -3.5),
            batch_size=int(rng.choice([32, 64])),
            network={"dropout": dropout}
            | {width: int(rng.integers(*limits)) for width, limits in widths.items()},
        )
        for _ in range(count)
    ]


def make_trainer(name: str, images: int, **options: object) -> Trainer:
    largest = Candidate(
        batch_size=64, network={n: high for n, (_, high) in POPULATIONS[name][2].items()}
    )
    sets = examples(name, images), examples(name, 64)
    return Trainer(NETWORKS[name], *sets, CLASSES, largest, key=jax.random.key(0), **options)


def require(what: str, ours: object, expected: object, tolerance: float) -> None:
    error = np.linalg.norm(np.subtract(ours, expected)) / np.linalg.norm(expected)
    print(f"  {what}: relative error {error:.0e}", flush=True)
    if not error < tolerance:
        FAILED.append(what)


def check_trunk() -> None:
    trunk, forward = Trunk("resnet18", rngs=nnx.Rngs(0)), jax.jit(lambda trunk, x: trunk(x))
    images = np.random.default_rng(0).uniform(size=(2, 64, 64, 3)).astype(np.float32)
    with convolution.form("grouped"):
        expected = forward(*jax.device_put((trunk, images), jax.devices("cpu")[0]))
    require("a trunk, beside the CPU's plain convolutions", forward(trunk, images), expected, 1e-3)


def check_training(name: str) -> None:
    """Compare the change of every weight, in a population with dropout and in a lone network."""
    candidates = population(name, dropout=0.3)[:3]

    def changes(schedule: object, precision: str, count: int) -> np.ndarray:
        trainer = make_trainer(name, 128, schedule=schedule, precision=precision)
        weights = trainer.fit(candidates[:count], [Stage(1)])[0].weights
        start = initial_weights(name, candidates[0])
        return np.concatenate([np.ravel(weights[path] - start[path]) for path in start])

    alone = changes(Threaded(sizes=1024), "float32", 1)
    for form in convolution.FORMS if name == "lvm" else [None]:
        require(
            f"{name} in a population, {form or 'vmapped'}",
            changes(Vmapped(form=form), "float32", 3),
            alone,
            0.02,
        )
    require(f"{name} in mixed precision", changes(Vmapped(), "mixed", 3), alone, 0.5)


def initial_weights(name: str, candidate: Candidate) -> dict[str, np.ndarray]:
    build, rngs = NETWORKS[name].module, nnx.Rngs(jax.random.key(0))
    return jax.device_get(
        get_weights(build(POPULATIONS[name][0], CLASSES, **candidate.network, rngs=rngs))
    )


def race(name: str, given: argparse.Namespace, folder: Path) -> None:
    images, stage = (128, Stage(1)) if hardware.on_cpu() else (1024, Stage(10))
    options = {"schedule": Vmapped(form=given.form, devices=1), "precision": given.precision}
    candidates, trainer = population(name, 0.0), make_trainer(name, images, **options)
    chunks = trainer.plan(trainer.start(candidates), Task([stage]))
    share = padding_share([chunk for chunk, _ in chunks])
    print(f"{len(candidates)} × {name}: {len(chunks)} programs, {share:.0%} padding")
    if hardware.on_cpu():
        chunks = sorted(chunks, key=lambda pair: pair[0].lanes)[:1]
    candidates, groups = [], defaultdict(list)
    for number, (chunk, _) in enumerate(chunks):
        for one in chunk.candidates:
            groups[number, one.batch_size].append(len(candidates))
            candidates.append(one)
    seconds = []
    for _ in range(1 + REPEATS):
        began = time.perf_counter()
        losses = [outcome.fitness for outcome in trainer.score(candidates, stage)]
        seconds.append(time.perf_counter() - began)

    def show(side: str, seconds: list[float]) -> None:
        rates = spread([len(candidates) / one for one in seconds[1:]])
        print(f"  {side}: {rates} candidates a second, after a first run of {seconds[0]:.1f} s")

    show("jaxmed", seconds)
    sets = {"training": examples(name, images), "validation": examples(name, 64)}
    arrays = {part: trainer.preparation(one.inputs[:, 0]) for part, one in sets.items()}
    arrays |= {f"{part}_labels": one.labels for part, one in sets.items()}
    epochs = [
        draw_epoch(sets["training"], jax.random.key(0), n).images for n in range(stage.epochs)
    ]
    np.savez(folder / "arrays.npz", **arrays, epochs=epochs)
    for number, candidate in enumerate(candidates):
        np.savez(folder / f"{number}.npz", **initial_weights(name, candidate))
    job = {
        "rates": [one.learning_rate for one in candidates],
        "batch_sizes": [one.batch_size for one in candidates],
        "groups": [*groups.values()],
        "on_gpu": not hardware.on_cpu(),
        "mixed": is_mixed(given.precision),
        "repeats": REPEATS,
    }
    (folder / "job.json").write_text(json.dumps(job))
    for way in ("one at a time", "captured", "compiled") if given.peers else ():
        command = given.peers, PEERS / "torch_population.py", folder, way
        try:
            theirs = run(*command, timeout=min(DEADLINE - time.monotonic(), 180))
        except (subprocess.TimeoutExpired, SystemExit) as error:
            print(f"  PyTorch, {way}: {error}")
            FAILED.append(f"PyTorch, {way}")
            continue
        show(f"PyTorch, {way}", theirs["seconds"])
        warm = ratio(theirs["seconds"][1:], seconds[1:])
        print(f"  ratio {theirs['seconds'][0] / seconds[0]:.2f}× on the first run, then {warm}")
        require("their losses", theirs["losses"], losses, 0.1 if job["mixed"] else 0.02)


if __name__ == "__main__":
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # PyTorch needs room too.
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peers", help="a Python with PyTorch")
    parser.add_argument("--precision", choices=["float32", "mixed"])
    parser.add_argument("--form", choices=convolution.FORMS)
    arguments = parser.parse_args()
    print(f"On {hardware.describe()}. Checks:")
    jax.config.update("jax_default_matmul_precision", "highest")  # No TensorFloat-32 in the checks.
    check_trunk()
    for network in POPULATIONS:
        check_training(network)
    jax.config.update("jax_default_matmul_precision", None)
    print("a vmapped convolution:", *(f"{k} {1000 * s:.2f} ms" for k, s in time_forms().items()))
    for network in POPULATIONS:
        with tempfile.TemporaryDirectory() as scratch:
            race(network, arguments, Path(scratch))
    sys.exit(f"failed: {'; '.join(FAILED)}" if FAILED else 0)
