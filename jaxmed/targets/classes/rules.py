"""From the members' probabilities to one answer, by rules that are fitted on validation images."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float

from jaxmed.data import Dataset, Split, fold_text
from jaxmed.ensemble import (
    add_biases,
    fit_biases,
    fit_temperature,
    fit_weights,
    scale_temperature,
    soft_vote,
)
from jaxmed.errors import JaxmedError, listing
from jaxmed.evaluation import label_patients, youden_threshold
from jaxmed.targets.classes.answers import MEAN, MOST_SUSPICIOUS, Answers

Votes = Float[np.ndarray, "member image class"]


@dataclass(frozen=True)
class Combiner:
    """A soft vote with a weight for each member, then a temperature, then a bias for each class.

    The networks train on even classes, and the biases bring their probabilities to the data's
    prevalence. A run of format 1 has none.
    """

    weights: Sequence[float]
    temperature: float = 1.0
    biases: Sequence[float] = ()

    @classmethod
    def fit(
        cls, votes: Votes, labels: np.ndarray, prevalence: np.ndarray, out_of_fold: bool
    ) -> "Combiner":
        """Fit only the biases, unless the votes are ``out_of_fold`` and so cover many images."""
        weights = np.full(len(votes), 1 / len(votes))
        if out_of_fold and len(votes) > 1:
            weights = np.asarray(fit_weights(votes, labels))
        temperature, biases = _calibrate(soft_vote(votes, weights), labels, prevalence, out_of_fold)
        return cls(weights.tolist(), float(temperature), biases.tolist())

    def __call__(self, votes: Votes) -> Float[np.ndarray, "image class"]:
        scaled = scale_temperature(soft_vote(votes, np.array(self.weights)), self.temperature)
        return np.asarray(add_biases(scaled, np.array(self.biases)) if self.biases else scaled)


@functools.partial(jax.jit, static_argnames="with_temperature")
def _calibrate(
    probabilities: Array, labels: Array, prevalence: Array, with_temperature: bool
) -> tuple[Array | float, Array]:
    temperature = fit_temperature(probabilities, labels, prevalence) if with_temperature else 1.0
    scaled = scale_temperature(probabilities, temperature)
    return temperature, fit_biases(scaled, labels, prevalence)


@dataclass(frozen=True)
class OperatingPoint:
    """A case is positive if the ``positive`` classes' probabilities sum to its threshold or more.

    Attributes:
        positive: Positions in the classes.
        pooling: How a patient's images come to the probability that meets ``patient_threshold``.
            A run of format 1 chose that threshold for their mean.
    """

    positive: Sequence[int]
    threshold: float
    patient_threshold: float
    pooling: str = MEAN

    @classmethod
    def fit(
        cls,
        positive: Sequence[int],
        probabilities: np.ndarray,
        labels: np.ndarray,
        patients: np.ndarray,
    ) -> "OperatingPoint":
        """Choose by Youden's index. Patients get the images' threshold if none is negative."""
        images = Answers(probabilities, positive=tuple(positive), pooling=MOST_SUSPICIOUS)
        threshold = patient_threshold = youden_threshold(np.isin(labels, positive), images.risk)
        sick = np.isin(label_patients(labels, patients, positive), positive)
        if not sick.all():
            patient_threshold = youden_threshold(sick, images.by_patient(patients)[1].risk)
        return cls(positive, threshold, patient_threshold, images.pooling)

    def __call__(self, probabilities: np.ndarray) -> Answers:
        images = np.full(len(probabilities), self.threshold)
        patients = np.full(len(probabilities), self.patient_threshold)
        return Answers(probabilities, images, patients, tuple(self.positive), self.pooling)


@dataclass(frozen=True)
class Rule:
    """All that turns votes into answers: an ensemble's votes, or one model's alone."""

    combiner: Combiner
    operating_point: OperatingPoint | None = None

    @classmethod
    def fit(
        cls,
        held_out: Votes,
        dataset: Dataset,
        split: Split,
        positive: Sequence[int],
        out_of_fold: bool,
    ) -> "Rule":
        """Fit on the validation images, which are those whose ``held_out`` votes are not NaN."""
        rows = np.flatnonzero(np.isfinite(held_out).all(axis=(0, 2)))
        votes, labels = held_out[:, rows], dataset.labels[rows]
        counts = np.bincount(dataset.labels[np.union1d(split.train, split.validation)])
        combiner = Combiner.fit(votes, labels, counts / counts.sum(), out_of_fold)
        if not positive:
            return cls(combiner)
        patients = dataset.patients[rows]
        return cls(combiner, OperatingPoint.fit(positive, combiner(votes), labels, patients))

    @classmethod
    def read(cls, saved: Mapping[str, Any]) -> "Rule":
        """Undo ``dataclasses.asdict``."""
        point = saved["operating_point"]
        return cls(Combiner(**saved["combiner"]), point and OperatingPoint(**point))

    def __call__(self, votes: Votes) -> Answers:
        probabilities, point = self.combiner(votes), self.operating_point
        return point(probabilities) if point else Answers(probabilities)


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
