"""The stages of a training, and the monitor that decides when a candidate slows down or stops."""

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

    These two stages train the output layer alone, and then all layers at a tenth of the rate:

    >>> stages = [Stage(5, frozen=("hidden/",)), Stage(50, patience=8, rate=0.1)]
    >>> sum(stage.epochs for stage in stages)
    55

    Attributes:
        epochs: The most epochs that it takes.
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


class EpochMetrics(NamedTuple):
    """What was measured in one epoch. The trainer's ``Objective`` sets the loss and the metric.

    The training figures are means over the epoch's batches, with augmentation and dropout on.
    """

    stage: int
    learning_rate: float
    training_loss: float
    training_metric: float
    validation_loss: float
    validation_metric: float


@dataclass
class Monitor:
    """Follows one candidate's validation loss, to lower its learning rate and to stop it early.

    Attributes:
        base_rate: The candidate's learning rate, before a stage or a plateau changes it.
        best: The lowest validation loss so far, or in a search the latest.
        weights: The weights at the best epoch. A search keeps none.
        stale: The number of epochs since the best.
    """

    base_rate: float
    learning_rate: float = math.nan
    history: list[EpochMetrics] = field(default_factory=list)
    best: float = math.inf
    weights: Weights | None = None
    stale: int = 0
    stopped: bool = False

    @classmethod
    def restore(cls, plain: Mapping[str, Any]) -> "Monitor":
        return cls(**{**plain, "history": [*map(EpochMetrics._make, plain["history"])]})

    @property
    def status(self) -> Status:
        if self.best == math.inf:
            return "diverged"
        return "stopped" if self.stopped and self.weights is None else "ok"

    def begin(self, stage: Stage) -> None:
        """Enter a stage, unless the candidate diverged before it had any weights to go on from."""
        self.learning_rate, self.stale = self.base_rate * stage.rate, 0
        self.stopped = bool(self.history) and self.weights is None

    def add_latest(self, epoch: EpochMetrics, threshold: float) -> None:
        """Record an epoch of a search, where the latest loss counts. Stop above ``threshold``."""
        self.history.append(epoch)
        self.best = epoch.validation_loss if math.isfinite(epoch.validation_loss) else math.inf
        self.stopped = self.best > threshold or self.best == math.inf

    def add(self, epoch: EpochMetrics, stage: Stage) -> bool:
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
