"""One of several classes for each case, with a threshold if some of them are the disease."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import jax
import numpy as np
from jaxtyping import Array, Float

from jaxmed.data import Dataset, Split, fold_text
from jaxmed.errors import JaxmedError, listing
from jaxmed.evaluation import call_curves, curves
from jaxmed.targets.answers import Predictions
from jaxmed.targets.base import Exhibit, Target, Votes
from jaxmed.targets.classes.calls import Calls
from jaxmed.targets.classes.exhibits import least_certain, worst_mistakes
from jaxmed.targets.classes.rules import CalibratedVote, CallingRule, OperatingPoint
from jaxmed.targets.classes.scoring import score_models, score_patients
from jaxmed.training import CROSS_ENTROPY


@dataclass(frozen=True)
class Classes(Target):
    """Networks train on even classes by cross-entropy, and are calibrated to the prevalence.

    Attributes:
        classes: Their names, in the order of the probabilities.
        given: The classes as the numbers or booleans that they were given as, if they were.
        positive: The positions of the diseased classes, for which ``calibrate`` finds thresholds.
    """

    objective, balanced, rule = CROSS_ENTROPY, True, CallingRule

    classes: tuple[str, ...]
    given: Sequence[Any] | None = None
    positive: tuple[int, ...] = ()

    @classmethod
    def of(cls, dataset: Dataset, positive: str | Sequence[str] = ()) -> Self:
        known, found = {fold_text(name): i for i, name in enumerate(dataset.classes)}, set()
        for name in map(str, [positive] if np.isscalar(positive) else positive):
            for part in [name] if fold_text(name) in known else name.split(","):
                if fold_text(part) not in known:
                    choices = listing(dataset.classes)
                    raise JaxmedError(f"--positive {part!r} is not a class: choose from {choices}")
                found.add(known[fold_text(part)])
        if len(found) == len(known):
            raise JaxmedError("--positive names every class, which leaves none to be negative")
        return cls(dataset.classes, dataset.given_labels, tuple(sorted(found)))

    @property
    def outputs(self) -> Sequence[str]:
        return self.classes

    @property
    def labels(self) -> Sequence[Any]:
        return self.given or self.classes

    def stratify(self, dataset: Dataset) -> Dataset:
        """Number and spell another data set's labels as these classes. It may lack some."""
        if dataset.classes == self.classes:
            return dataset
        known = {fold_text(name): position for position, name in enumerate(self.classes)}
        if unknown := [name for name in dataset.classes if fold_text(name) not in known]:
            raise JaxmedError(
                f"the run has no class {listing(unknown)}, only {listing(self.classes)}:"
                " match them with --rename OLD=NEW, or leave one out with --rename OLD="
            )
        labels = np.array([known[fold_text(name)] for name in dataset.classes])[dataset.labels]
        pairs = zip(dataset.records, labels, strict=True)
        records = [record._replace(label=self.classes[label]) for record, label in pairs]
        return replace(dataset, records=records, classes=self.classes, labels=labels)

    def encode(self, dataset: Dataset) -> np.ndarray:
        return dataset.labels

    def link(self, logits: Float[Array, "... output"]) -> Float[Array, "... output"]:
        return jax.nn.softmax(logits)

    def check(self, dataset: Dataset, split: Split) -> None:
        sick = np.isin(dataset.labels[split.validation], self.positive)
        if self.positive and len(np.unique(sick)) < 2:
            raise JaxmedError("--positive needs positive and negative images in the validation set")

    def calibrate(
        self, votes: Votes, rows: np.ndarray, dataset: Dataset, split: Split, out_of_fold: bool
    ) -> CallingRule:
        labels, counts = dataset.labels[rows], np.bincount(dataset.labels[split.fitted])
        combiner = CalibratedVote.fit(np.asarray(votes), labels, counts / counts.sum(), out_of_fold)
        if not self.positive:
            return CallingRule(combiner)
        probabilities, patients = np.asarray(combiner(votes)), dataset.patients[rows]
        point = OperatingPoint.fit([*self.positive], probabilities, labels, patients)
        return CallingRule(combiner, point)

    def columns(self, answers: Calls, names: Any) -> dict[str, np.ndarray]:
        columns = {"predicted": np.asarray(names)[answers.predicted]}
        columns |= {f"p_{name}": answers.probabilities[:, i] for i, name in enumerate(names)}
        if answers.thresholds is not None:
            columns |= {"positive": answers.called_positive, "threshold": answers.thresholds}
        return columns

    def score(self, truth: np.ndarray, answers: Calls) -> dict[str, float]:
        threshold = (
            {} if answers.thresholds is None else {"threshold": answers.thresholds[0].item()}
        )
        return {"accuracy": float(np.mean(answers.predicted == truth)), **threshold}

    def metrics(
        self, truth: np.ndarray, predictions: Predictions, groups: np.ndarray
    ) -> dict[str, Any]:
        return score_models(truth, predictions, groups, self.classes)

    def elaborate(
        self, metrics: dict[str, Any], dataset: Dataset, predictions: Predictions, rule: CallingRule
    ) -> dict[str, Any]:
        """Add the curves, and the result by patient."""
        rows, calls, point = predictions.rows, predictions.ensemble, rule.operating_point
        metrics = metrics | curves(dataset.labels[rows], calls.probabilities, self.classes)
        if point:
            sick = np.isin(dataset.labels[rows], point.positive)
            metrics["operating_point"] |= {"threshold": point.threshold}
            metrics["operating_point"] |= call_curves(sick, calls.risk)
        if len(np.unique(dataset.patients[rows])) < len(rows):
            metrics["by_patient"] = score_patients(dataset, predictions, point)
        return metrics

    def evidence(self, logits: Float[Array, " output"], output: Array) -> Float[Array, ""]:
        """Return a class's lead over the mean logit, since softmax ignores what all share."""
        return logits[output] - logits.mean()

    def exhibits(
        self, answers: Calls, truth: np.ndarray | None = None, groups: np.ndarray | None = None
    ) -> tuple[list[Exhibit], str]:
        def exhibit(position: int) -> Exhibit:
            one = answers.where([position])
            named = dict(zip(self.classes, one.probabilities[0].tolist(), strict=True))
            call = None if one.thresholds is None else (one.risk.item(), one.thresholds.item())
            return Exhibit(position, self.classes[one.predicted.item()], named, call)

        if truth is None or groups is None:
            positions, lead = least_certain(answers)
        else:
            positions, lead = worst_mistakes(answers, truth, groups)
        return [*map(exhibit, positions)], lead

    def describe(self) -> dict[str, Any]:
        """The rule's operating point has ``positive``."""
        return {"classes": self.classes, "labels": self.given}

    @classmethod
    def restore(cls, description: Mapping[str, Any]) -> Self:
        return cls(tuple(description["classes"]), description["labels"])
