"""What the trainer is given for each network, and what it gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from jaxmed.errors import check_whole, lookup
from jaxmed.models import Weights
from jaxmed.training.optimizers import UPDATES
from jaxmed.training.stages import EpochMetrics, Status


@dataclass(frozen=True)
class Candidate:
    """One setting of the hyperparameters: a network, and how it is to be trained.

    >>> candidate = Candidate.of({"learning_rate": 0.01, "units": 64})
    >>> candidate == Candidate(0.01, network={"units": 64})
    True

    Attributes:
        learning_rate: The size of the optimizer's steps.
        momentum: The decay of the optimizer's momentum. For Adam it is β₁.
        l2: The weight of a penalty on the sum of the squared kernels.
        optimizer: ``"adam"``, ``"sgd"`` or ``"rmsprop"``.
        batch_size: The number of examples in each step.
        network: The hyperparameters that go to the module's constructor.
    """

    learning_rate: float = 1e-3
    momentum: float = 0.9
    l2: float = 0.0
    optimizer: str = "adam"
    batch_size: int = 32
    network: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        lookup(UPDATES, self.optimizer, "optimizer")
        check_whole("the batch size", self.batch_size, 1, 1_000_000)

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> "Candidate":
        """Sort a flat mapping into the trainer's own hyperparameters and the network's."""
        network = {name: value for name, value in values.items() if name not in OWN}
        return cls(**{name: values[name] for name in OWN if name in values}, network=network)


OWN = tuple(one.name for one in fields(Candidate) if one.name != "network")


@dataclass(frozen=True)
class Outcome:
    """How a candidate's training went.

    Attributes:
        fitness: Validation loss, without the L2 penalty. Infinite if it diverged.
        status: ``"ok"``, ``"diverged"``, or ``"stopped"`` if a search gave up on it.
        history: The metrics of each epoch that ended with a validation.
        seconds: Its share of the time that its program ran, compiling included.
        weights: After ``fit``, its best epoch's weights, without padding. Otherwise None.
    """

    fitness: float
    status: Status
    history: tuple[EpochMetrics, ...]
    seconds: float
    weights: Weights | None = None

    @classmethod
    def restore(cls, plain: Mapping[str, Any]) -> "Outcome":
        """Rebuild an outcome from its ``vars``, as a journal gives them back."""
        return cls(**{**plain, "history": tuple(map(EpochMetrics._make, plain["history"]))})
