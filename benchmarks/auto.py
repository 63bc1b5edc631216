"""What ``auto``'s search adds, and two checks of the recipe as a whole.

    python benchmarks/auto.py MANIFEST search|shuffled|rare

search: the searched members with their own optimizer, with random search, and untuned.
shuffled: the labels are dealt out anew, so anything above chance is a leak.
rare: the smallest class is cut down to one image for every twenty others.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import jaxmed
from jaxmed.data import read_dataset
from jaxmed.recipes import RECIPES, Budget, Member
from jaxmed.report.numbers import with_span

FOLDS = 5


def search(manifest: Path) -> None:
    searched = tuple(member for member in RECIPES["auto"](Budget.STANDARD) if member.space)
    variants: dict[str, tuple[Member, ...]] = {
        "searched": searched,
        "random search": tuple(
            replace(one, search=replace(one.search, optimizer="random")) for one in searched
        ),
        "untuned": tuple(replace(one, space={}) for one in searched),
    }
    for name, members in variants.items():
        began = time.perf_counter()
        metrics = jaxmed.fit(manifest, lambda _, own=members: own, folds=FOLDS).metrics
        print(
            f"{name}: accuracy {with_span(metrics, 'accuracy')}, Brier {metrics['brier']:.3f},"
            f" {time.perf_counter() - began:.0f} s",
            flush=True,
        )


def shuffled(manifest: Path) -> None:
    dataset, rng = read_dataset(manifest), np.random.default_rng(0)
    paths = [record.path for record in dataset.records]
    _show(jaxmed.fit(paths, labels=rng.permutation(dataset.labels), groups=dataset.groups).metrics)


def rare(manifest: Path) -> None:
    dataset, rng = read_dataset(manifest), np.random.default_rng(0)
    few = dataset.labels == np.bincount(dataset.labels).argmin()
    kept = rng.choice(np.flatnonzero(few), (~few).sum() // 20, replace=False)
    rows = np.union1d(kept, np.flatnonzero(~few))
    paths, labels = [dataset.records[row].path for row in rows], np.where(few, "rare", "common")
    metrics = jaxmed.fit(
        paths, labels=labels[rows], groups=dataset.groups[rows], folds=FOLDS, positive="rare"
    ).metrics
    _show(metrics)
    sides = (f"{key} {with_span(metrics, key)}" for key in ("sensitivity", "specificity"))
    print(f"{len(kept)} rare images:", *sides)


def _show(metrics: Any) -> None:
    scores = (
        f"{key} {with_span(metrics, key)}" for key in ("accuracy", "balanced_accuracy", "auc")
    )
    print(f"{metrics['images']} test images in {len(metrics['classes'])} classes:", *scores)


if __name__ == "__main__":
    checks = {check.__name__: check for check in (search, shuffled, rare)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("check", choices=checks)
    arguments = parser.parse_args()
    checks[arguments.check](arguments.manifest)
