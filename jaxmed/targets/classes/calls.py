"""The one decision rule for classes. Every file, page and method reads it from ``Calls``."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import jax
import numpy as np
from jaxtyping import Bool, Float, Int

from jaxmed.evaluation import pool_patients
from jaxmed.targets.answers import Answers

MOST_SUSPICIOUS = "most suspicious"


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Calls(Answers):
    """A model's probabilities for some images or patients, and the classes that it calls them.

    A case is called its likeliest class. If some classes are ``positive``, it is first called
    positive or negative by its threshold, and then the likeliest class on that side.

    Attributes:
        thresholds: Each case has its own, because each fold of a cross-validation chooses one.
        patient_thresholds: What takes their place once a patient's images are pooled.
        pooling: Whether a patient gets the ``MEAN`` of their images, or the ``MOST_SUSPICIOUS``.
    """

    thresholds: Float[np.ndarray, " case"] | None = None
    patient_thresholds: Float[np.ndarray, " case"] | None = None
    positive: tuple[int, ...] = field(default=(), metadata={"static": True})

    @property
    def probabilities(self) -> Float[np.ndarray, "case class"]:
        return self.outputs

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

    def by_patient(
        self, patients: Sequence[object] | np.ndarray
    ) -> tuple[Int[np.ndarray, " patient"], "Calls"]:
        """Return each patient's first image and their answer, in order of appearance."""
        suspicion = self.risk if self.pooling == MOST_SUSPICIOUS else None
        firsts, pooled = pool_patients(self.probabilities, patients, suspicion)
        own = self.where(firsts)
        return firsts, replace(own, outputs=pooled, thresholds=own.patient_thresholds)
