"""From predictions on held-out images to ``metrics.json``. docs/evaluation.md has its keys."""

from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np
from jaxtyping import Float, Int

from jaxmed.data import Dataset
from jaxmed.errors import listing
from jaxmed.evaluation import compare_with, curves, score
from jaxmed.pipeline.deciding import by_patient
from jaxmed.pipeline.ensemble import Ensemble
from jaxmed.pipeline.inspecting import missing_patients, split_unit

FEW_GROUPS, FEW_IN_A_CLASS = 30, 5

Probabilities = Float[np.ndarray, "image class"]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Predictions:
    """Some rows of a data set, as seen by models that did not train on them.

    Attributes:
        votes: The probabilities of each member and baseline.
        margins: See ``OperatingPoint.margins``.
    """

    rows: Int[np.ndarray, " image"]
    ensemble: Probabilities
    votes: Mapping[str, Probabilities]
    margins: Float[np.ndarray, "image 2"] | None

    @classmethod
    def of(
        cls, ensemble: Ensemble, rows: np.ndarray, votes: Mapping[str, Probabilities]
    ) -> "Predictions":
        combined = ensemble.combiner(np.stack([votes[name] for name in ensemble.members]))
        point = ensemble.operating_point
        return cls(rows, combined, OrderedDict(votes), point.margins(combined) if point else None)

    @classmethod
    def join(cls, parts: Sequence["Predictions"]) -> "Predictions":
        whole = jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)
        return whole.where(np.argsort(whole.rows))

    def where(self, wanted: np.ndarray) -> "Predictions":
        return jax.tree.map(lambda array: array[wanted], self)


def assess(
    dataset: Dataset,
    predictions: Predictions,
    ensemble: Ensemble,
    folds: Mapping[str, np.ndarray] | None,
) -> dict[str, Any]:
    """Score the predictions by image, by patient and by each column.

    ``folds`` has the rows of each fold of a cross-validation. It is None for external data.
    """
    rows, labels = predictions.rows, dataset.labels[predictions.rows]
    metrics = _score_all(dataset, predictions, ensemble, 0)
    metrics |= {
        "split_by": split_unit(dataset),
        **curves(labels, predictions.ensemble, dataset.classes),
    }
    if len(np.unique(dataset.patients[rows])) < len(rows):
        metrics["by_patient"] = _score_patients(dataset, predictions, ensemble)
    cells = np.array([dataset.records[row].strata for row in rows]).T
    metrics["by"] = {
        column: {
            value or "(blank)": _score_all(dataset, predictions.where(own == value), ensemble, 0)
            for value in sorted({*own.tolist()})
        }
        for column, own in zip(dataset.strata, cells, strict=True)
    }
    right = predictions.ensemble.argmax(axis=1) == labels
    metrics["folds"] = {
        name: {"images": len(own), "accuracy": float(right[np.isin(rows, own)].mean())}
        for name, own in (folds or {}).items()
    }
    return metrics | {"warnings": [*_warnings(dataset, rows, folds == {})]}


def _score_all(
    dataset: Dataset, predictions: Predictions, ensemble: Ensemble, threshold: int
) -> dict[str, Any]:
    labels, groups = dataset.labels[predictions.rows], dataset.groups[predictions.rows]
    shares = np.bincount(labels, minlength=len(dataset.classes)) / len(labels)
    others = {**predictions.votes, "largest class": np.tile(shares, (len(labels), 1))}
    scores = {name: score(labels, p, groups, dataset.classes) for name, p in others.items()}
    if len(ensemble.members) == 1:  # It is the ensemble.
        del others[next(iter(ensemble.members))]
    right = {name: p.argmax(axis=1) == labels for name, p in others.items()}
    metrics = {
        **score(labels, predictions.ensemble, groups, dataset.classes),
        "members": {name: scores.pop(name) for name in ensemble.members},
        "baselines": scores,
        "comparisons": compare_with(predictions.ensemble.argmax(axis=1) == labels, right, groups),
    }
    if (point := ensemble.operating_point) and predictions.margins is not None:
        sick = np.isin(labels, point.positive).astype(int)
        chance = predictions.ensemble[:, point.positive].sum(axis=1)
        called = (predictions.margins[:, threshold] >= 0).astype(int)
        sides = score(sick, np.c_[1 - chance, chance], groups, ("negative", "positive"), called)
        metrics["operating_point"] = {
            "positive": [dataset.classes[label] for label in point.positive],
            **sides["classes"]["positive"],
            "confusion": sides["confusion"],
        }
    return metrics


def _score_patients(
    dataset: Dataset, predictions: Predictions, ensemble: Ensemble
) -> dict[str, Any]:
    def pool(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
        return by_patient(dataset, dataset.labels, predictions.rows, values)

    rows, _, mixed = pool(predictions.ensemble)
    values = jax.tree.map(lambda array: pool(array)[1], replace(predictions, rows=None))  # type: ignore[arg-type]
    scores = _score_all(dataset, replace(values, rows=rows), ensemble, 1) if len(rows) else {}
    return scores | {"mixed": mixed}


def _warnings(dataset: Dataset, rows: np.ndarray, one_split: bool) -> Iterator[str]:
    unit = "patients" if dataset.has_patients else "distinct images"
    remedy = " Cross-validation with --folds tests on all of the data." if one_split else ""
    labels, groups = dataset.labels[rows], dataset.groups[rows]
    counts = [len(np.unique(groups[labels == label])) for label in range(len(dataset.classes))]
    rare = [
        f"{c} ({n})" for c, n in zip(dataset.classes, counts, strict=True) if n < FEW_IN_A_CLASS
    ]
    if (count := len(np.unique(groups))) < FEW_GROUPS:
        yield f"The test set has few {unit}, only {count}, so the result is uncertain.{remedy}"
    elif rare:
        yield f"The test set has few {unit} of {listing(rare)}.{remedy}"
    yield from missing_patients(dataset)
