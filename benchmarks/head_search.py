"""Time a WOAENet head search beside Keras (the whole job) and PyTorch (on cached features).

    python benchmarks/head_search.py MANIFEST [--keras PYTHON] [--peers PYTHON]

docs/performance.md gives the method and the current figures.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
from peer_process import PEERS, ratio, run, spread

from jaxmed.data import Dataset, Split, read_dataset, split_dataset
from jaxmed.learning import Architecture, Context
from jaxmed.learning.inputs import PLAIN, ImagePixels
from jaxmed.learning.learners.gradient_descent import make_trainers
from jaxmed.learning.untrained import UntrainedModel
from jaxmed.models import load_trunk
from jaxmed.progress import SILENT
from jaxmed.recipes import RECIPES, Budget
from jaxmed.search import decode
from jaxmed.search.networks import search_networks
from jaxmed.targets import Classes
from jaxmed.training import Candidate, Examples, Trainer, draw_epoch

REPEATS, TRUNKS = 3, ["mobilenetv2", "densenet121"]


def set_up(manifest: Path, trunk: str, seed: int) -> tuple[UntrainedModel, Dataset, Split, Trainer]:
    """Prepare the standard search, without early stopping, on all images: none is a test image."""
    (member,) = (one for one in RECIPES["woaenet"](Budget.STANDARD) if one.name == trunk)
    member = replace(member, search=replace(member.search, patience=None, prunes=False))
    dataset = read_dataset(manifest)
    split = split_dataset(dataset, seed)
    split = replace(split, train=np.union1d(split.train, split.test))
    model, target, key = UntrainedModel.of(member), Classes.of(dataset), jax.random.key(seed)
    folds = [model.fold(dataset, split, target)]
    (trainer,) = make_trainers(member.network, member.largest(), folds, target, key, Context())
    return model, dataset, split, trainer


def search(manifest: Path, trunk: str, seed: int) -> None:
    """The whole job. It runs in a process of its own, so that the time includes starting."""
    model, *_, trainer = set_up(manifest, trunk, seed)
    member = model.member
    given = member.space, member.candidate, [trainer], member.search_stage(), member.search
    trials = search_networks(*given, jax.random.key(seed), SILENT)
    generations: list[list[dict]] = [[] for _ in range(member.search.generations)]
    for trial in trials:
        if trial.status != "repeat":
            generations[trial.generation].append(trial.values)
    print(json.dumps(generations))


def compare(
    manifest: Path, trunk: str, seed: int, peers: Path | None, keras: Path | None, folder: Path
) -> None:
    load_trunk(trunk)  # Downloading is not timed.
    os.environ["JAXMED_CACHE"], began = str(folder / "empty-cache"), time.perf_counter()
    searched = run(sys.executable, __file__, manifest, "--trunks", trunk, "--seed", seed, "--alone")
    whole = time.perf_counter() - began

    model, dataset, split, trainer = set_up(manifest, trunk, seed)
    member = model.member
    shape = (member.search.generations, member.search.population, len(member.space))
    points = np.random.default_rng(seed).uniform(-1, 1, shape)
    job = {
        "trunk": trunk,
        "classes": len(dataset.classes),
        "epochs": member.search_epochs,
        "repeats": REPEATS,
        "searched": searched,
        "random": [[decode(member.space, point) for point in generation] for generation in points],
    }
    (folder / "job.json").write_text(json.dumps(job))
    export(folder, model, dataset, split, trainer, seed)

    print(f"\n{trunk}: {len(dataset)} images, {sum(map(len, searched))} candidates")
    print(f"  whole search, nothing cached: {whole:.1f} s")
    if keras:
        theirs = run(keras, PEERS / "keras_heads.py", folder)["seconds"]
        print(f"    Keras, scaled: {np.median(theirs):.0f} s, ratio {ratio(theirs, [whole])}")
    for name, peer in (run(peers, PEERS / "torch_heads.py", folder) if peers else {}).items():
        jax.clear_caches()
        seconds = []
        for _ in range(1 + REPEATS):
            began = time.perf_counter()
            fitness = [
                outcome.fitness
                for generation in job[name]
                for outcome in trainer.score(
                    [*map(Candidate.of, generation)], member.search_stage()
                )
            ]
            seconds.append(time.perf_counter() - began)
        cold, *warm = seconds
        ours = np.median(warm)
        # The two sides draw other weights and dropout masks, so their losses agree only roughly.
        gap = np.nanmedian(np.abs(np.array(peer["fitness"]) / fitness - 1))
        print(
            f"  {name} candidates, cached features: {spread(warm)} s, compiling {cold - ours:.1f} s"
        )
        print(
            f"    PyTorch: {spread(peer['seconds'])} s, ratio {ratio(peer['seconds'], warm)},"
            f" median gap in loss {gap:.0%}"
        )
        if not gap < 0.15:
            sys.exit("the two sides did not train the same networks")


def export(
    folder: Path,
    model: UntrainedModel,
    dataset: Dataset,
    split: Split,
    trainer: Trainer,
    seed: int,
) -> None:
    """Give the peers the same pixels, the same standardised features and the same batches."""
    member, pixels, features = model.member, {}, {}
    for name, rows, views in [
        ("validation", split.validation, PLAIN),
        ("training", split.train, model.views),
    ]:
        every = np.arange(len(rows))
        cases = dataset.cases(rows)
        plain = ImagePixels(Architecture(name="", image_size=member.image_size)).read(cases)
        examples = Examples(model.input.read(cases, views), dataset.labels[rows])
        pixels |= {name: plain[every], f"{name}_labels": examples.labels}
        features[name] = np.concatenate(np.asarray(trainer.preparation(examples.inputs[every])))
        features[f"{name}_labels"] = np.repeat(examples.labels, 1 + views.augmented).astype(int)
    epochs = [draw_epoch(examples, jax.random.key(seed), n) for n in range(member.search_epochs)]
    features["rows"] = [epoch.images * (1 + member.views) + epoch.views for epoch in epochs]
    np.savez(folder / "pixels.npz", **pixels)
    np.savez(folder / "features.npz", **features)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--peers", type=Path, help="a Python with PyTorch")
    parser.add_argument("--trunks", nargs="+", choices=TRUNKS, default=TRUNKS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keras", type=Path, help="a Python with Keras")
    parser.add_argument("--alone", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    for name in given.trunks:
        if given.alone:
            search(given.manifest, name, given.seed)
            continue
        with tempfile.TemporaryDirectory() as scratch:
            compare(given.manifest, name, given.seed, given.peers, given.keras, Path(scratch))
