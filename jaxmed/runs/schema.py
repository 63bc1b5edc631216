"""The stored form of ``run.json``, and a reader for each format that was ever released.

These types describe files and nothing else, so the classes in memory may change without changing
what is stored. A change here needs a new ``FORMAT``, and a reader for the old one. docs/runs.md
has the rest of the folder.
"""

from collections.abc import Callable
from typing import Any

import msgspec

FORMAT = 2

Document = dict[str, Any]


class SavedScale(msgspec.Struct):
    """Which grey each value of an image of more than 8 bits gets."""

    white: int | None = None
    knots: list[float] = []
    greys: list[float] = []
    own_share: float = 0


class SavedModel(msgspec.Struct, kw_only=True):
    """A member. In ``model/`` it has its parameters under ``folds``, and perhaps a ``trunk``.

    Attributes:
        encoder: The member that stores the trunk which this one reads: itself, or an earlier one.
    """

    trunk: str | None
    reading: str | None
    network: str | None
    image_size: int
    shape: tuple[int, ...]
    hyperparameters: Document
    preprocessing: dict[str, Document]
    views: int
    augmentation: Document
    encoder: str
    input: str | None = None
    learner: str | None = None


class SavedRun(msgspec.Struct, kw_only=True):
    """What is the same for every task. Beside these keys lie the target's, and its rule's.

    Attributes:
        alone: For each member, the keys of the rule that it has by itself.
        settings: This and the rest say how the run came about. No prediction depends on them.
    """

    format: int = FORMAT
    task: str = "classes"
    scale: SavedScale
    alone: dict[str, Document]
    models: dict[str, SavedModel]
    settings: Document = {}
    members: dict[str, Document] = {}
    data: Document = {}
    device: str = ""
    versions: dict[str, str] = {}


def _read_format_1(document: Document) -> Document:
    """It has no scale, no labels but text, and no rule for a member by itself."""
    lone = len(document["models"]) == 1
    alone = {
        "combiner": document["combiner"] if lone else {"weights": [1.0]},
        "operating_point": document["operating_point"],
    }
    missing = {"scale": {}, "labels": None, "alone": dict.fromkeys(document["models"], alone)}
    return document | missing


# Each brings the content of a ``run.json`` to the keys of the newest format.
READERS: dict[int, Callable[[Document], Document]] = {1: _read_format_1, 2: dict}
