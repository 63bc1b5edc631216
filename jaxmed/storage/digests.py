"""A digest by which arrays and settings are known again."""

import hashlib
from typing import Any

import numpy as np


def digest(*parts: Any) -> str:
    """Return the SHA-256 of these arrays, texts and lists of either, in order.

    >>> digest(np.arange(3), "a") == digest([0, 1, 2], "a") != digest([0, 1, 2], "b")
    True
    """
    state = hashlib.sha256()
    for part in parts:
        state.update(np.ascontiguousarray(part).ravel().view(np.uint8).data)
    return state.hexdigest()
