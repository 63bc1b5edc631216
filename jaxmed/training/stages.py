"""The stages of a training, and the record that decides when a candidate slows down or stops."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from jaxmed.errors import check_whole
from jaxmed.models import Weights

Status = Literal["ok", "stopped", "diverged"]


@dataclass(frozen=True)
class Stage:
    """A run of epochs. It starts from the best weights so far, with a fresh optimizer.

    Attributes:
        patience: It ends after this many epochs in a row without a better validation loss.
        plateau: The learning rate halves after each so many such epochs.
        rate: The learning rate at its start, as a share of the candidate's.
        frozen: The weights whose paths begin with one of these stay as they are.
    """

    epochs: int
    patience: int | None = None
    plateau: int | None = None
    rate: float = 1.0
    frozen: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name in ("epochs", "patience", "plateau"):
            if (value := getattr(self, name)) is not None:
                check_whole(name, value, 1, 1_000_000)


class Measured(NamedTuple):
    """One epoch. The metric is accuracy, or an autoencoder's mean absolute error.

    The training figures are means over the epoch's batches, with augmentation and dropout on.
    """

    stage: int
    learning_rate: float
    training_loss: float
    training_metric: float
    validation_loss: float
    validation_metric: float


@dataclass
class Record:
    """One candidate's epochs, and its weights at the best of them."""

    base_rate: float
    learning_rate: float = math.nan
    history: list[Measured] = field(default_factory=list)
    best: float = math.inf
    weights: Weights | None = None
    stale: int = 0
    stopped: bool = False

    @classmethod
    def restore(cls, plain: Mapping[str, Any]) -> "Record":
        return cls(**{**plain, "history": [*map(Measured._make, plain["history"])]})

    @property
    def status(self) -> Status:
        if self.best == math.inf:
            return "diverged"
        return "stopped" if self.stopped and self.weights is None else "ok"

    def begin(self, stage: Stage) -> None:
        """Enter a stage, unless the candidate diverged before it had any weights to go on from."""
        self.learning_rate, self.stale = self.base_rate * stage.rate, 0
        self.stopped = bool(self.history) and self.weights is None

    def audit(self, epoch: Measured, bar: float) -> None:
        """Record an epoch of a search, where only the last counts. Above ``bar`` it is the last."""
        self.history.append(epoch)
        self.best = epoch.validation_loss if math.isfinite(epoch.validation_loss) else math.inf
        self.stopped = self.best > bar or self.best == math.inf

    def add(self, epoch: Measured, stage: Stage) -> bool:
        """Record an epoch, and say whether it is the best yet. NaN never is."""
        self.history.append(epoch)
        improved = epoch.validation_loss < self.best
        if improved:
            self.best, self.stale = epoch.validation_loss, 0
        else:
            self.stale += 1
            if stage.plateau and self.stale % stage.plateau == 0:
                self.learning_rate /= 2
        self.stopped = self.stale == stage.patience or not math.isfinite(epoch.validation_loss)
        return improved
