"""The stages of a training, and the record that decides when a candidate slows down or stops."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from jaxmed.errors import check_whole
from jaxmed.models import Weights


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


class Record:
    """One candidate's epochs, and its weights at the best of them."""

    def __init__(self, learning_rate: float) -> None:
        self.history: list[Measured] = []
        self.best = math.inf
        self.weights: Weights | None = None
        self.stopped = False
        self._base_rate = self.learning_rate = learning_rate

    def begin(self, stage: Stage) -> None:
        """Enter a stage, unless the candidate diverged before it had any weights to go on from."""
        self._stage, self._stale = stage, 0
        self.learning_rate = self._base_rate * stage.rate
        self.stopped = bool(self.history) and self.weights is None

    def add(self, epoch: Measured) -> bool:
        """Record an epoch, and say whether it is the best yet. NaN never is."""
        self.history.append(epoch)
        improved = epoch.validation_loss < self.best
        if improved:
            self.best, self._stale = epoch.validation_loss, 0
        else:
            self._stale += 1
            if self._stage.plateau and self._stale % self._stage.plateau == 0:
                self.learning_rate /= 2
        self.stopped = self._stale == self._stage.patience or not math.isfinite(
            epoch.validation_loss
        )
        return improved
