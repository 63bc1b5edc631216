"""Classes are text inside jaxmed. This finds the values that the user gave them as."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxmed.data.sources import Data
from jaxmed.data.sources.arrays import as_text


def given_labels(data: Data, labels: Any, classes: Sequence[str]) -> list[Any] | None:
    """Return the number or boolean that each class was given as, unless any was given as text.

    Args:
        data: What ``fit`` was given, as was ``labels``. Sheets and folders hold only text.

    >>> given_labels(([], [2.0, 10.0, 2.0]), None, ["2", "10"])
    [2.0, 10.0]
    """
    if isinstance(data, str | os.PathLike):
        is_array = os.fspath(data).lower().endswith(".npz")
        are_whole = all(name.removeprefix("-").isdecimal() for name in classes)
        return [*map(int, classes)] if is_array and are_whole else None
    given = np.asarray(data[1] if labels is None else labels, object).ravel()
    values = {as_text(v): v.item() if isinstance(v, np.generic) else v for v in given}
    found = [values.get(name) for name in classes]
    return found if all(isinstance(value, int | float) for value in found) else None
