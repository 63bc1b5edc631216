"""From the members' probabilities to one answer, by rules that are fitted on validation images."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxmed.data import Dataset, Split, fold_text
from jaxmed.ensemble import fit_temperature, fit_weights, scale_temperature, soft_vote
from jaxmed.errors import JaxmedError, listing
from jaxmed.evaluation import pool_patients, youden_threshold

Votes = Float[np.ndarray, "member image class"]


@dataclass(frozen=True)
class Combiner:
    """A soft vote with a weight for each member, and then a temperature."""

    weights: Sequence[float]
    temperature: float = 1.0

    @classmethod
    def fit(cls, votes: Votes, labels: np.ndarray) -> "Combiner":
        weights = fit_weights(votes, labels)
        return cls(weights.tolist(), float(fit_temperature(soft_vote(votes, weights), labels)))

    def __call__(self, votes: Votes) -> Float[np.ndarray, "image class"]:
        mean = soft_vote(votes, np.array(self.weights))
        return np.asarray(scale_temperature(mean, self.temperature))


@dataclass(frozen=True)
class OperatingPoint:
    """A case is positive if the ``positive`` classes' probabilities sum to its threshold."""

    positive: Sequence[int]
    threshold: float
    patient_threshold: float

    @classmethod
    def fit(
        cls, positive: Sequence[int], dataset: Dataset, rows: np.ndarray, probabilities: np.ndarray
    ) -> "OperatingPoint":
        """Choose by Youden's index. Patients get the images' threshold if they lack a side."""
        scores, sick = probabilities[:, positive].sum(axis=1), np.isin(dataset.labels, positive)
        threshold = youden_threshold(sick[rows], scores)
        firsts, pooled, _ = by_patient(dataset, sick, rows, scores[:, None])
        both = len(np.unique(sick[firsts])) == 2
        return cls(
            positive, threshold, youden_threshold(sick[firsts], pooled[:, 0]) if both else threshold
        )

    def margins(self, probabilities: np.ndarray) -> Float[np.ndarray, "image 2"]:
        """Return how far each row lies above the images' threshold, and above the patients'."""
        scores = probabilities[:, self.positive].sum(axis=1, keepdims=True)
        return scores - np.array([self.threshold, self.patient_threshold])


def find_positive(
    names: str | Sequence[str], dataset: Dataset, splits: Sequence[Split]
) -> list[int]:
    """Return the positions of the classes that count as diseased, or say why they cannot."""
    known, found = {fold_text(name): i for i, name in enumerate(dataset.classes)}, set()
    for name in map(str, [names] if np.isscalar(names) else names):
        for part in [name] if fold_text(name) in known else name.split(","):
            if fold_text(part) not in known:
                raise JaxmedError(
                    f"--positive {part!r} is not a class: choose from {listing(dataset.classes)}"
                )
            found.add(known[fold_text(part)])
    if len(found) == len(known):
        raise JaxmedError("--positive names every class, which leaves none to be negative")
    sides = (np.isin(dataset.labels[split.validation], [*found]) for split in splits)
    if found and any(len(np.unique(sick)) < 2 for sick in sides):
        raise JaxmedError("--positive needs positive and negative images in the validation set")
    return sorted(found)


def by_patient(
    dataset: Dataset, truth: np.ndarray, rows: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    """Return a row and pooled values for each patient with one ``truth``, and count the rest."""
    patients, own = dataset.patients[rows], truth[rows].astype(int)
    firsts, pooled = pool_patients(values, patients)
    differs = pool_patients(np.eye(own.max() + 1)[own], patients)[1].max(axis=1) < 1
    return rows[firsts[~differs]], pooled[~differs], int(differs.sum())


def prediction_columns(
    classes: Sequence[str], probabilities: np.ndarray, margins: np.ndarray | None
) -> list[dict[str, Any]]:
    """``margins`` say how far each row lies above its threshold, if there is one."""
    rows = [
        {"predicted": classes[own.argmax()]}
        | {f"p_{c}": p for c, p in zip(classes, own, strict=True)}
        for own in probabilities
    ]
    if margins is None:
        return rows
    return [row | {"positive": bool(m >= 0)} for row, m in zip(rows, margins, strict=True)]
