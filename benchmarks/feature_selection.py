"""Time ``select_features`` on MobileNetV2's features, and test what it selects.

    python benchmarks/feature_selection.py MANIFEST

docs/performance.md gives the current figures.
"""

import argparse
import time
from pathlib import Path

import jax
import numpy as np
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jaxmed
from jaxmed.data import read_dataset, split_dataset
from jaxmed.learning import Architecture
from jaxmed.learning.inputs import TrunkFeatures
from jaxmed.models import load_trunk
from jaxmed.search.features import RIDGE, split_folds


def main(manifest: Path) -> None:
    dataset = read_dataset(manifest)
    split, architecture = split_dataset(dataset, 0), Architecture(name="", image_size=224)
    trunk = TrunkFeatures(architecture, load_trunk("mobilenetv2"))
    cached = trunk.read(dataset.cases(range(len(dataset))))
    features, labels = cached[np.arange(len(dataset))][:, 0], dataset.labels
    rows = split.fitted

    def accuracy(mask: np.ndarray, train: np.ndarray, test: np.ndarray) -> float:
        model = make_pipeline(StandardScaler(), RidgeClassifier(RIDGE * len(train)))
        model.fit(features[train][:, mask], labels[train])
        return model.score(features[test][:, mask], labels[test])

    began = time.perf_counter()
    selection = jaxmed.select_features(
        features[rows], labels[rows], split.groups[rows], key=jax.random.key(0)
    )
    ours = time.perf_counter() - began

    parts = split_folds(labels[rows], split.groups[rows], 3, 0)
    began = time.perf_counter()
    for train, held in parts * 10:
        accuracy(selection.mask, rows[train], rows[held])
    theirs = (time.perf_counter() - began) / 10 * 3000

    print(f"{len(rows)} × {features.shape[1]}, 3,000 masks: {ours:.1f} s with compiling")
    print(f"scikit-learn a mask at a time, scaled: {theirs:.0f} s, ratio {theirs / ours:.1f}×")
    print(f"kept {selection.mask.sum()}, accuracy in the search {1 - selection.error:.1%}")
    for name, mask in [("kept", selection.mask), ("all", np.ones_like(selection.mask))]:
        print(f"test accuracy with {name} features: {accuracy(mask, rows, split.test):.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("manifest", type=Path)
    main(parser.parse_args().manifest)
