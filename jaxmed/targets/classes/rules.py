"""From the members' probabilities to one call, by rules that are fitted on validation images."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import jax
import numpy as np
from jaxtyping import Array, Float

from jaxmed.ensemble import (
    add_biases,
    fit_biases,
    fit_temperature,
    fit_weights,
    scale_temperature,
    soft_vote,
)
from jaxmed.evaluation import label_patients, youden_threshold
from jaxmed.targets.answers import MEAN
from jaxmed.targets.base import Combiner, Rule, Votes
from jaxmed.targets.classes.calls import MOST_SUSPICIOUS, Calls


@dataclass(frozen=True)
class CalibratedVote(Combiner):
    """A soft vote with a weight for each member, then a temperature, then a bias for each class.

    The networks train on even classes, and the biases bring their probabilities to the data's
    prevalence. A run of format 1 has none.
    """

    temperature: float = 1.0
    biases: Sequence[float] = ()

    @classmethod
    def fit(
        cls, votes: np.ndarray, labels: np.ndarray, prevalence: np.ndarray, out_of_fold: bool
    ) -> Self:
        """Fit only the biases, unless the votes are ``out_of_fold`` and so cover many images."""
        weights = np.full(len(votes), 1 / len(votes))
        if out_of_fold and len(votes) > 1:
            weights = np.asarray(fit_weights(votes, labels))
        temperature, biases = _calibrate(soft_vote(votes, weights), labels, prevalence, out_of_fold)
        return cls(weights.tolist(), float(temperature), biases.tolist())

    def __call__(self, votes: Votes) -> Float[Array, "case output"]:
        scaled = scale_temperature(soft_vote(votes, np.array(self.weights)), self.temperature)
        return add_biases(scaled, np.array(self.biases)) if self.biases else scaled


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
    ) -> Self:
        """Choose by Youden's index. Patients get the images' threshold if none is negative."""
        images = Calls(probabilities, positive=tuple(positive), pooling=MOST_SUSPICIOUS)
        threshold = patient_threshold = youden_threshold(np.isin(labels, positive), images.risk)
        sick = np.isin(label_patients(labels, patients, positive), positive)
        if not sick.all():
            patient_threshold = youden_threshold(sick, images.by_patient(patients)[1].risk)
        return cls(positive, threshold, patient_threshold, images.pooling)

    def __call__(self, probabilities: np.ndarray) -> Calls:
        images = np.full(len(probabilities), self.threshold)
        patients = np.full(len(probabilities), self.patient_threshold)
        return Calls(probabilities, images, patients, tuple(self.positive), pooling=self.pooling)


@dataclass(frozen=True)
class CallingRule(Rule):
    """A calibrated vote, and then the thresholds of a positive call if there is one."""

    combiner: CalibratedVote
    operating_point: OperatingPoint | None = None

    def __call__(self, votes: Votes) -> Calls:
        probabilities, point = np.asarray(self.combiner(votes)), self.operating_point
        return point(probabilities) if point else Calls(probabilities)
