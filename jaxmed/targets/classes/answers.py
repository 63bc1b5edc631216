"""The one decision rule. Every file, page and method reads its predictions from ``Answers``."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import numpy as np
from jaxtyping import Bool, Float, Int

from jaxmed.evaluation import pool_patients

MEAN, MOST_SUSPICIOUS = "mean", "most suspicious"


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Answers:
    """A model's probabilities for some images or patients, and the classes that it calls them.

    A case is called its likeliest class. If some classes are ``positive``, it is first called
    positive or negative by its threshold, and then the likeliest class on that side.

    Attributes:
        thresholds: Each case has its own, because each fold of a cross-validation chooses one.
        patient_thresholds: What takes their place once a patient's images are pooled.
        pooling: Whether a patient gets the ``MEAN`` of their images, or the ``MOST_SUSPICIOUS``.
    """

    probabilities: Float[np.ndarray, "case class"]
    thresholds: Float[np.ndarray, " case"] | None = None
    patient_thresholds: Float[np.ndarray, " case"] | None = None
    positive: tuple[int, ...] = field(default=(), metadata={"static": True})
    pooling: str = field(default=MEAN, metadata={"static": True})

    @property
    def risk(self) -> Float[np.ndarray, " case"]:
        """The probability of any positive class."""
        return self.probabilities[:, [*self.positive]].sum(axis=1, dtype=float)

    @property
    def called_positive(self) -> Bool[np.ndarray, " case"]:
        return self.risk >= (np.inf if self.thresholds is None else self.thresholds)

    @property
    def predicted(self) -> Int[np.ndarray, " case"]:
        is_positive = np.isin(np.arange(self.probabilities.shape[1]), self.positive)
        on_side = is_positive == self.called_positive[:, None]
        return np.where(on_side, self.probabilities, -1).argmax(axis=1)

    @property
    def margins(self) -> Float[np.ndarray, " case"]:
        """How sure each call is: its distance from the threshold, or else its probability."""
        if self.thresholds is None:
            return self.probabilities.max(axis=1)
        return np.abs(self.risk - self.thresholds)

    def where(self, wanted: Any) -> "Answers":
        return jax.tree.map(lambda array: array[wanted], self)

    def by_patient(
        self, patients: Sequence[object] | np.ndarray
    ) -> tuple[Int[np.ndarray, " patient"], "Answers"]:
        """Return each patient's first image and their answer, in order of appearance."""
        suspicion = self.risk if self.pooling == MOST_SUSPICIOUS else None
        firsts, pooled = pool_patients(self.probabilities, patients, suspicion)
        own = self.where(firsts)
        return firsts, replace(own, probabilities=pooled, thresholds=own.patient_thresholds)

    def headings(self, classes: Sequence[Any]) -> list[str]:
        call = ["positive", "threshold"] if self.positive else []
        return ["predicted", *(f"p_{name}" for name in classes), *call]

    def columns(self, classes: Sequence[Any]) -> list[dict[str, Any]]:
        """Return each case's cells for a CSV file, under ``headings``."""
        columns = [[classes[label] for label in self.predicted], *self.probabilities.T]
        if self.thresholds is not None:
            columns += [self.called_positive.tolist(), self.thresholds.tolist()]
        headings = self.headings(classes)
        return [dict(zip(headings, row, strict=True)) for row in zip(*columns, strict=True)]
