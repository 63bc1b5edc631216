"""Whether the class can be told from a file's size or format, without looking at the picture."""

import warnings
from typing import NamedTuple

import numpy as np

from jaxmed.data.dataset import Dataset

FOLDS = 5
LEAST_GAIN = 0.1  # Of the way from chance to a perfect score.


class Shortcut(NamedTuple):
    """A balanced accuracy, and whether it is both far and surely above ``chance``."""

    accuracy: float
    chance: float
    predicts: bool


def find_shortcuts(dataset: Dataset) -> dict[str, Shortcut]:
    """Score a small decision tree on each kind of fact, cross-validated by group."""
    from sklearn.model_selection import GroupKFold, cross_val_predict
    from sklearn.tree import DecisionTreeClassifier

    classes, labels = len(dataset.classes), dataset.labels
    if classes < 2 or dataset.groups.max() + 1 < FOLDS:
        return {}
    width, height = np.array([(facts.width, facts.height) for facts in dataset.facts]).T
    formats = np.array([facts.format for facts in dataset.facts])
    features = {
        "size": np.stack([width, height, width * height, width / height], axis=1),
        "format": formats[:, None] == np.unique(formats),
    }
    tree = DecisionTreeClassifier(
        max_leaf_nodes=4 * classes, class_weight="balanced", random_state=0
    )
    chance = 1 / classes
    groups = np.array([len(np.unique(dataset.groups[labels == c])) for c in range(classes)])
    error = np.sqrt(chance * (1 - chance) * np.sum(1 / groups)) / classes
    shortcuts = {}
    for name, values in features.items():
        accuracy = chance
        if (values != values[0]).any():
            with warnings.catch_warnings(action="ignore"):  # A fold may lack a small class.
                called = cross_val_predict(
                    tree, values, labels, groups=dataset.groups, cv=GroupKFold(FOLDS)
                )
            accuracy = float(np.mean(np.bincount(labels, called == labels) / np.bincount(labels)))
        predicts = accuracy - chance > max(LEAST_GAIN * (1 - chance), 2 * error)
        shortcuts[name] = Shortcut(accuracy, chance, bool(predicts))
    return shortcuts
