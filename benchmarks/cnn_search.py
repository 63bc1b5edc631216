"""The time for a CNN search to reach the final validation loss of Optuna's, over five seeds.

    python benchmarks/cnn_search.py MANIFEST --peers PYTHON

Both sides search one space, from the same weights and on the same pixels and batches. Ours gives up
at twice the peer's time.
"""

import argparse
import itertools
import json
import math
import statistics
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import nnx
from peer_process import PEERS, run, spread

from jaxmed.data import read_dataset, split_dataset
from jaxmed.learning import Architecture
from jaxmed.learning.inputs import ImagePixels
from jaxmed.models import LVM, NETWORKS, get_weights
from jaxmed.progress import SILENT
from jaxmed.search import Choice, Log, Real, Search
from jaxmed.search.networks import search_networks
from jaxmed.training import Candidate, Examples, Outcome, Stage, Trainer, draw_epoch

SIDE, EPOCHS, TRIALS, SEEDS = 32, 8, 20, 5
FIXED = {"batch_size": 32, "units": 128}
CHOICES = {"filters1": [16, 32], "filters2": [32, 64], "filters3": [64, 128]}
RANGES = {"learning_rate": (1e-4, 1e-2), "dropout": (0.1, 0.5)}
PROBE = {"learning_rate": 5e-4, "dropout": 0.3} | {name: max(own) for name, own in CHOICES.items()}
SPACE = {"learning_rate": Log(*RANGES["learning_rate"]), "dropout": Real(*RANGES["dropout"])}
SPACE |= {name: Choice(*own) for name, own in CHOICES.items()}
SIZES = [dict(zip(CHOICES, own, strict=True)) for own in itertools.product(*CHOICES.values())]


class Racer(Trainer):
    """Ends the search with the generation that reaches ``goal``, or that passes ``deadline``."""

    goal, deadline, best = -math.inf, math.inf, math.inf

    def score(self, *arguments: Any) -> list[Outcome]:
        outcomes = super().score(*arguments)
        self.best = min([self.best, *(one.fitness for one in outcomes if one.status == "ok")])
        if self.best <= self.goal or time.perf_counter() > self.deadline:
            raise TimeoutError
        return outcomes


def candidate(values: dict[str, Any]) -> Candidate:
    return Candidate.of(FIXED | values)


def main(manifest: Path, peers: str, folder: Path) -> None:
    dataset = read_dataset(manifest)
    split = split_dataset(dataset, 0)
    cases, classes = dataset.cases(range(len(dataset))), len(dataset.classes)
    pixels = ImagePixels(Architecture(name="", image_size=SIDE)).read(cases)
    sets = {
        name: Examples(pixels[rows], dataset.labels[rows])
        for name, rows in [("training", split.train), ("validation", split.validation)]
    }
    ratios: dict[str, list[float]] = {"found": [], "whole": []}
    gaps = []
    for seed in range(SEEDS):
        key = jax.random.key(seed)
        racer = Racer(NETWORKS["lvm"], *sets.values(), classes, candidate(PROBE), key=key)
        if not seed:
            began = time.perf_counter()
            racer.score([candidate(PROBE | own) for own in SIZES], Stage(1))
            print(f"compiling for every size, once: {time.perf_counter() - began:.0f} s")
        arrays = {name: racer.preparation(one.inputs[:, 0]) for name, one in sets.items()}
        arrays |= {f"{name}_labels": one.labels.astype(int) for name, one in sets.items()}
        epochs = [draw_epoch(sets["training"], key, number).images for number in range(EPOCHS)]
        np.savez(folder / "arrays.npz", **arrays, epochs=epochs)
        for own in SIZES:
            start = LVM((SIDE, SIDE, 3), classes, **own, units=FIXED["units"], rngs=nnx.Rngs(key))
            np.savez(folder / " ".join(map(str, own.values())), **get_weights(start))
        job = {
            "seed": seed,
            "trials": TRIALS,
            "classes": classes,
            "choices": CHOICES,
            "probe": PROBE,
        }
        (folder / "job.json").write_text(json.dumps(job | FIXED | RANGES))
        theirs = run(peers, PEERS / "optuna_cnn.py", folder)
        gaps.append(racer.score([candidate(PROBE)], Stage(EPOCHS))[0].fitness / theirs["probe"])

        began = time.perf_counter()
        racer.goal, racer.deadline, racer.best = (
            theirs["loss"],
            began + 2 * theirs["whole"],
            math.inf,
        )
        with suppress(TimeoutError):
            search_networks(
                SPACE, candidate, [racer], Stage(EPOCHS), Search("mfo", 4, 20), key, SILENT
            )
        ours = time.perf_counter() - began if racer.best <= racer.goal else math.inf
        for name, own in ratios.items():
            own.append(theirs[name] / ours)
        print(
            f"seed {seed}: Optuna ends at {theirs['loss']:.3f} after {theirs['whole']:.1f} s, and"
            f" found it at {theirs['found']:.1f} s; jaxmed {racer.best:.3f} at {ours:.1f} s",
            flush=True,
        )
    print(f"ratio to Optuna's whole search {spread(ratios['whole'])}")
    print(f"ratio to the time at which it found its best {spread(ratios['found'])}")
    print(f"one candidate's loss, ours over theirs: {spread(gaps)}")
    if not abs(statistics.median(gaps) - 1) < 0.1:
        sys.exit("the two sides did not train the same network")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--peers", required=True, help="a Python with PyTorch and Optuna")
    with tempfile.TemporaryDirectory() as scratch:
        main(**vars(parser.parse_args()), folder=Path(scratch))
