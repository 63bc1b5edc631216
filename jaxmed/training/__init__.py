"""The population trainer, and the cache of the frozen work that it trains on."""

from jaxmed.training.cache import cache_folder
from jaxmed.training.candidate import Candidate, Outcome
from jaxmed.training.encoder import PLAIN, Encoder, Views
from jaxmed.training.feed import Examples, draw_epoch
from jaxmed.training.preparation import Preparation
from jaxmed.training.schedules import SCHEDULES, Schedule, Threaded, Vmapped, find_schedule
from jaxmed.training.stages import Measured, Stage
from jaxmed.training.trainer import Trainer, fit_each

__all__ = [
    "PLAIN",
    "SCHEDULES",
    "Candidate",
    "Encoder",
    "Examples",
    "Measured",
    "Outcome",
    "Preparation",
    "Schedule",
    "Stage",
    "Threaded",
    "Trainer",
    "Views",
    "Vmapped",
    "cache_folder",
    "draw_epoch",
    "find_schedule",
    "fit_each",
]
