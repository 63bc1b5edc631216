"""From predictions on held-out images to ``metrics.json``. docs/evaluation.md has its keys."""

from collections import OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jaxtyping import Float, Int

from jaxmed.data import Dataset
from jaxmed.data.audit.announcing import split_unit
from jaxmed.data.audit.caveats import caveats
from jaxmed.data.audit.subgroups import find_subgroups
from jaxmed.evaluation import call_curves, compare_with, curves, label_patients, score, score_call
from jaxmed.learning.ensemble import Ensemble
from jaxmed.targets.classes.answers import Answers

OF_THE_CALL = ("sensitivity", "specificity", "precision", "f1")  # Otherwise means over the classes.


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Predictions:
    """Some rows of a data set, as seen by models that did not train on them.

    Attributes:
        alone: The answers of each member and baseline by itself.
    """

    rows: Int[np.ndarray, " image"]
    ensemble: Answers
    alone: Mapping[str, Answers]

    @classmethod
    def of(
        cls,
        ensemble: Ensemble,
        rows: np.ndarray,
        votes: Mapping[str, Float[np.ndarray, "image class"]],
    ) -> "Predictions":
        together = ensemble.rule(np.stack([votes[name] for name in ensemble.members]))
        alone = OrderedDict((name, ensemble.alone[name](own[None])) for name, own in votes.items())
        return cls(rows, together, alone)

    @classmethod
    def join(cls, parts: Sequence["Predictions"]) -> "Predictions":
        whole = jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)
        return whole.where(np.argsort(whole.rows))

    def where(self, wanted: np.ndarray) -> "Predictions":
        return jax.tree.map(lambda array: array[wanted], self)

    def by_patient(self, patients: np.ndarray) -> "Predictions":
        """Pool the images of each patient, whose first row then stands for them."""
        firsts, pooled = self.ensemble.by_patient(patients)
        alone = OrderedDict((name, own.by_patient(patients)[1]) for name, own in self.alone.items())
        return Predictions(self.rows[firsts], pooled, alone)


def assess(
    dataset: Dataset,
    predictions: Predictions,
    ensemble: Ensemble,
    folds: Mapping[str, np.ndarray] | None,
) -> dict[str, Any]:
    """Score the predictions by image, by patient and by each column.

    ``folds`` has the rows of each fold of a cross-validation. It is None for external data.
    """
    rows, answers, members = predictions.rows, predictions.ensemble, [*ensemble.members]
    labels, point = dataset.labels[rows], ensemble.rule.operating_point
    metrics = _score_models(dataset, labels, predictions, members)
    metrics["split_by"] = split_unit(dataset)
    metrics["unit"] = dataset.unit
    metrics |= curves(labels, answers.probabilities, dataset.classes)
    if point:
        metrics["operating_point"] |= {"threshold": point.threshold}
        metrics["operating_point"] |= call_curves(np.isin(labels, point.positive), answers.risk)
    if len(np.unique(dataset.patients[rows])) < len(rows):
        metrics["by_patient"] = _score_patients(dataset, predictions, ensemble)

    def score_where(chosen: np.ndarray) -> dict[str, Any]:
        return _score_models(dataset, labels[chosen], predictions.where(chosen), members)

    metrics["by"] = {
        column: {name: score_where(own[rows] == name) for name in np.unique(own[rows]).tolist()}
        for column, own in find_subgroups(dataset).items()
    }
    metrics["folds"] = {}
    for name, tested in (folds or {}).items():
        own = answers.where(inside := np.isin(rows, tested))
        fold = {"images": len(tested), "accuracy": float(np.mean(own.predicted == labels[inside]))}
        threshold = {} if own.thresholds is None else {"threshold": own.thresholds[0].item()}
        metrics["folds"][name] = fold | threshold
    return metrics | {"warnings": caveats(dataset, rows, one_split=folds == {})}


def _score_patients(
    dataset: Dataset, predictions: Predictions, ensemble: Ensemble
) -> dict[str, Any]:
    """Score every patient, or none: those whose labels differ are often the ones with the disease.

    Such a patient has a label only if some classes are known to be positive.
    """
    patients, labels = dataset.patients[predictions.rows], dataset.labels[predictions.rows]
    point = ensemble.rule.operating_point
    distinct_labels = np.bincount(np.unique([patients, labels], axis=1)[0])
    if not point and (mixed := int((distinct_labels > 1).sum())):
        return {"mixed": mixed}
    truth = label_patients(labels, patients, predictions.ensemble.positive)
    metrics = _score_models(dataset, truth, predictions.by_patient(patients), [*ensemble.members])
    if point:
        metrics["operating_point"]["threshold"] = point.patient_threshold
    return metrics | {"pooling": predictions.ensemble.pooling, "mixed": 0}


def _score_models(
    dataset: Dataset, labels: np.ndarray, predictions: Predictions, members: Sequence[str]
) -> dict[str, Any]:
    """Score the ensemble, and compare its members and the baselines with it."""
    answers, groups = predictions.ensemble, dataset.groups[predictions.rows]
    others = {**predictions.alone, "largest class": _largest_class(labels, answers)}
    scores = {name: _score(labels, own, groups, dataset.classes) for name, own in others.items()}
    if len(members) == 1:  # It is the ensemble.
        del others[members[0]]
    right = {name: own.predicted == labels for name, own in others.items()}
    return {
        **_score(labels, answers, groups, dataset.classes),
        "members": {name: scores.pop(name) for name in members},
        "baselines": scores,
        "comparisons": compare_with(answers.predicted == labels, right, groups),
    }


def _score(
    labels: np.ndarray, answers: Answers, groups: np.ndarray, classes: Sequence[str]
) -> dict[str, Any]:
    scores = score(labels, answers.probabilities, groups, classes, answers.predicted)
    if answers.thresholds is None:
        return scores
    sick = np.isin(labels, answers.positive)
    call = score_call(sick, answers.risk, answers.called_positive, groups)
    if len(classes) == 2:  # One figure, however the two columns of probabilities were rounded.
        call["auc"], call["intervals"]["auc"] = scores["auc"], scores["intervals"]["auc"]
    for name in OF_THE_CALL:
        scores[name], scores["intervals"][name] = call[name], call["intervals"][name]
    rule = {
        "positive": [classes[label] for label in answers.positive],
        "thresholds": np.unique(answers.thresholds).tolist(),
    }
    return scores | {"operating_point": rule | call}


def _largest_class(labels: np.ndarray, like: Answers) -> Answers:
    """Answer as a model that knows only how common each class is among the ``labels``."""
    shares = np.bincount(labels, minlength=like.probabilities.shape[1]) / len(labels)
    always = np.full(len(labels), 0.0 if shares.argmax() in like.positive else 1.0)
    thresholds = always if like.positive else None
    return Answers(np.tile(shares, (len(labels), 1)), thresholds, positive=like.positive)
