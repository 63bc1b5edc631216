"""The population trainer: many networks train at once, and each learns what it would alone."""

from jaxmed.training.candidate import Candidate, Outcome
from jaxmed.training.feed import Examples, draw_epoch
from jaxmed.training.objectives import CROSS_ENTROPY, RECONSTRUCTION, Objective
from jaxmed.training.placements import (
    PLACEMENTS,
    Placement,
    Threaded,
    Vmapped,
    find_placement,
    is_mixed,
    memory_needed,
)
from jaxmed.training.preparation import Preparation
from jaxmed.training.stages import EpochMetrics, Stage
from jaxmed.training.state import TrainState
from jaxmed.training.trainer import Trainer, fit_each

__all__ = [
    "CROSS_ENTROPY",
    "PLACEMENTS",
    "RECONSTRUCTION",
    "Candidate",
    "EpochMetrics",
    "Examples",
    "Objective",
    "Outcome",
    "Placement",
    "Preparation",
    "Stage",
    "Threaded",
    "TrainState",
    "Trainer",
    "Vmapped",
    "draw_epoch",
    "find_placement",
    "fit_each",
    "is_mixed",
    "memory_needed",
]
