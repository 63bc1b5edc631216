"""The population trainer."""

from jaxmed.training.candidate import Candidate, Outcome
from jaxmed.training.feed import Examples, draw_epoch
from jaxmed.training.preparation import Preparation
from jaxmed.training.schedules import SCHEDULES, Schedule, Threaded, Vmapped, find_schedule
from jaxmed.training.stages import Measured, Stage
from jaxmed.training.trainer import Trainer, fit_each

__all__ = [
    "SCHEDULES",
    "Candidate",
    "Examples",
    "Measured",
    "Outcome",
    "Preparation",
    "Schedule",
    "Stage",
    "Threaded",
    "Trainer",
    "Vmapped",
    "draw_epoch",
    "find_schedule",
    "fit_each",
]
