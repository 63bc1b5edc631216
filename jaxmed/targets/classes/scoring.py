"""The metrics of classes: each model's, their comparison, the curves, and those by patient."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxmed.data import Dataset
from jaxmed.evaluation import compare_with, label_patients, score, score_call
from jaxmed.targets.answers import Predictions
from jaxmed.targets.classes.calls import Calls
from jaxmed.targets.classes.rules import OperatingPoint

OF_THE_CALL = ("sensitivity", "specificity", "precision", "f1")  # Otherwise means over the classes.


def score_models(
    labels: np.ndarray, predictions: Predictions, groups: np.ndarray, classes: Sequence[str]
) -> dict[str, Any]:
    """Score the ensemble, and compare its members and the baselines with it."""
    calls, members = predictions.ensemble, predictions.members
    baselines = {**predictions.baselines, "largest class": _largest_class(labels, calls)}
    others = {**(members if len(members) > 1 else {}), **baselines}  # One member is the ensemble.
    right = {name: own.predicted == labels for name, own in others.items()}
    return {
        **_score(labels, calls, groups, classes),
        "members": {name: _score(labels, own, groups, classes) for name, own in members.items()},
        "baselines": {n: _score(labels, own, groups, classes) for n, own in baselines.items()},
        "comparisons": compare_with(calls.predicted == labels, right, groups),
    }


def score_patients(
    dataset: Dataset, predictions: Predictions, point: OperatingPoint | None
) -> dict[str, Any]:
    """Score every patient, or none: those whose labels differ are often the ones with the disease.

    Such a patient has a label only if some classes are known to be positive.
    """
    patients, labels = dataset.patients[predictions.rows], dataset.labels[predictions.rows]
    distinct_labels = np.bincount(np.unique([patients, labels], axis=1)[0])
    if not point and (mixed := int((distinct_labels > 1).sum())):
        return {"mixed": mixed}
    truth = label_patients(labels, patients, predictions.ensemble.positive)
    pooled = predictions.by_patient(patients)
    metrics = score_models(truth, pooled, dataset.groups[pooled.rows], dataset.classes)
    if point:
        metrics["operating_point"]["threshold"] = point.patient_threshold
    return metrics | {"pooling": predictions.ensemble.pooling, "mixed": 0}


def _score(
    labels: np.ndarray, calls: Calls, groups: np.ndarray, classes: Sequence[str]
) -> dict[str, Any]:
    scores = score(labels, calls.probabilities, groups, classes, calls.predicted)
    if calls.thresholds is None:
        return scores
    sick = np.isin(labels, calls.positive)
    call = score_call(sick, calls.risk, calls.called_positive, groups)
    if len(classes) == 2:  # One figure, however the two columns of probabilities were rounded.
        call["auc"], call["intervals"]["auc"] = scores["auc"], scores["intervals"]["auc"]
    for name in OF_THE_CALL:
        scores[name], scores["intervals"][name] = call[name], call["intervals"][name]
    rule = {
        "positive": [classes[label] for label in calls.positive],
        "thresholds": np.unique(calls.thresholds).tolist(),
    }
    return scores | {"operating_point": rule | call}


def _largest_class(labels: np.ndarray, like: Calls) -> Calls:
    """Answer as a model that knows only how common each class is among the ``labels``."""
    shares = np.bincount(labels, minlength=like.probabilities.shape[1]) / len(labels)
    always = np.full(len(labels), 0.0 if shares.argmax() in like.positive else 1.0)
    thresholds = always if like.positive else None
    return Calls(np.tile(shares, (len(labels), 1)), thresholds, positive=like.positive)
