"""What models say of some cases, as pytrees whose arrays have a row for each case."""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import jax
import numpy as np
from jaxtyping import Float, Int

from jaxmed.evaluation import pool_patients

MEAN = "mean"


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Answers:
    """One model's calibrated outputs. A target that also makes decisions subclasses this.

    Attributes:
        pooling: How ``by_patient`` comes from a patient's cases to one answer.
    """

    outputs: Float[np.ndarray, "case output"]
    pooling: str = field(default=MEAN, kw_only=True, metadata={"static": True})

    def where(self, wanted: Any) -> Self:
        return jax.tree.map(lambda array: array[wanted], self)

    def by_patient(
        self, patients: Sequence[object] | np.ndarray
    ) -> tuple[Int[np.ndarray, " patient"], "Answers"]:
        """Return each patient's first case and their answer, in order of appearance."""
        firsts, pooled = pool_patients(self.outputs, patients)
        return firsts, replace(self.where(firsts), outputs=pooled)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Predictions:
    """Some rows of a data set, as answered by models that did not train on them.

    Attributes:
        members: The answers of each member by itself. JAX keeps an ``OrderedDict``'s order.
    """

    rows: Int[np.ndarray, " case"]
    ensemble: Any
    members: OrderedDict[str, Any]
    baselines: OrderedDict[str, Any]

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Put the folds of a cross-validation together, in the order of the rows."""
        whole = jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)
        return whole.where(np.argsort(whole.rows))

    def where(self, wanted: np.ndarray) -> Self:
        return jax.tree.map(lambda array: array[wanted], self)

    def by_patient(self, patients: np.ndarray) -> "Predictions":
        """Pool the cases of each patient, whose first row then stands for them."""
        firsts, pooled = self.ensemble.by_patient(patients)
        members, baselines = (
            OrderedDict((name, own.by_patient(patients)[1]) for name, own in models.items())
            for models in (self.members, self.baselines)
        )
        return Predictions(self.rows[firsts], pooled, members, baselines)
