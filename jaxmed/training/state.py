"""A candidate part of the way through its training, in a form that any population can take in."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from jaxmed.errors import JaxmedError
from jaxmed.models import Weights
from jaxmed.training.candidate import Candidate, Outcome
from jaxmed.training.optimizers import Moments
from jaxmed.training.stages import Stage
from jaxmed.training.step import State

UNTRAINED = Outcome(math.inf, "stopped", (), 0.0)


@dataclass(frozen=True)
class TrainState:
    """What ``Trainer.start`` and ``Trainer.advance`` return for each candidate.

    The arrays only save work: training is deterministic, so a state that lacks them trains again
    from the start, to the same result. They are lacking if the candidate diverged, or if its
    outcome was read from a journal.

    Attributes:
        candidate: The hyperparameters.
        outcome: How the last call of ``advance`` went.
        stage: The stage that ``arrays`` have been through, if there are any.
        arrays: The weights and the optimizer's moments, on the host and without padding.
    """

    candidate: Candidate
    outcome: Outcome = UNTRAINED
    stage: Stage | None = None
    arrays: State | None = field(default=None, repr=False)

    @property
    def epochs(self) -> int:
        """The number of epochs that need not be trained again."""
        return self.stage.epochs if self.stage else 0

    def check_continues(self, stage: Stage) -> None:
        """Refuse any stage but a longer one of the kind that this state has been through."""
        if self.stage and (
            stage.epochs <= self.epochs or replace(stage, epochs=self.epochs) != self.stage
        ):
            raise JaxmedError(
                f"cannot advance from {self.stage} to {stage}: give the same stage with more"
                " epochs, which count from the start of training"
            )


def resized(arrays: State, resize: Callable[[Weights], Weights]) -> State:
    """Crop or pad one candidate's weights, and their moments with them."""
    steps, first, second = arrays.moments
    return State(resize(arrays.weights), Moments(steps, resize(first), resize(second)))
