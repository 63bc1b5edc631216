"""A search as numbers, from the rows of a ``trials.csv`` that a spreadsheet may have re-saved."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float


class Trials(NamedTuple):
    """A choice's value is its position among the options. A cell that cannot be read is NaN."""

    fitness: Float[np.ndarray, " trial"]
    values: Mapping[str, Float[np.ndarray, " trial"]]


def read_trials(
    rows: Sequence[Mapping[str, str]], member: str, space: Mapping[str, Mapping[str, Any]]
) -> Trials | None:
    """Return the search for a member of the saved model, if it had a choice and that is legible."""
    own = [row for row in rows if row.get("member") == member and not row.get("fold")]
    own.sort(key=lambda row: _number(row.get("generation", "")))
    fitness = np.array([_number(row.get("fitness", "")) for row in own])
    if len(own) < 2 or not np.isfinite(fitness).any():
        return None
    values = {
        name: np.array([_value(dimension, row.get(name, "")) for row in own])
        for name, dimension in space.items()
    }
    return Trials(fitness, values)


def _value(dimension: Mapping[str, Any], cell: str) -> float:
    if dimension["type"] != "Choice":
        return _number(cell)
    for position, option in enumerate(dimension["options"]):
        text = str(tuple(option) if isinstance(option, list) else option)  # JSON has no tuples.
        if text.casefold() == cell.casefold() or math.isclose(_number(text), _number(cell)):
            return position
    return math.nan


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return math.nan
