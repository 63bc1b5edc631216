"""From predictions on held-out cases to ``metrics.json``. docs/evaluation.md has its keys."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxmed.data import Dataset
from jaxmed.data.audit.announcing import split_unit
from jaxmed.data.audit.caveats import caveats
from jaxmed.data.audit.subgroups import find_subgroups
from jaxmed.targets.answers import Predictions
from jaxmed.targets.base import Rule, Target


def assess(
    target: Target,
    rule: Rule,
    dataset: Dataset,
    predictions: Predictions,
    folds: Mapping[str, np.ndarray] | None,
) -> dict[str, Any]:
    """Score the predictions as a whole, in each subgroup and in each fold.

    Args:
        rule: That of the ensemble which is kept.
        folds: The rows of each fold of a cross-validation. It is None for external data.
    """
    rows, truth = predictions.rows, target.encode(dataset)

    def metrics(part: Predictions) -> dict[str, Any]:
        return target.metrics(truth[part.rows], part, dataset.groups[part.rows])

    def by_value(cells: np.ndarray) -> dict[str, Any]:
        return {one: metrics(predictions.where(cells == one)) for one in np.unique(cells).tolist()}

    def score(tested: np.ndarray) -> dict[str, Any]:
        part = predictions.where(np.isin(rows, tested))
        return {"images": len(tested), **target.score(truth[part.rows], part.ensemble)}

    whole = metrics(predictions) | {"split_by": split_unit(dataset), "unit": dataset.unit}
    return target.elaborate(whole, dataset, predictions, rule) | {
        "by": {column: by_value(cells[rows]) for column, cells in find_subgroups(dataset).items()},
        "folds": {name: score(tested) for name, tested in (folds or {}).items()},
        "warnings": caveats(dataset, rows, one_split=folds == {}),
    }
