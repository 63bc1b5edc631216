"""What the trainer is given for each network, and what it gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from jaxmed.errors import check_whole, lookup
from jaxmed.models import Weights
from jaxmed.training.optimizers import UPDATES
from jaxmed.training.stages import Measured, Status


@dataclass(frozen=True)
class Candidate:
    """One setting of the hyperparameters. Those in ``network`` go to the module's constructor."""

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
        status: ``"stopped"`` if a search gave up on it.
        history: Each epoch that ended with a validation.
        seconds: Its share of the time that its program ran, compiling included.
        weights: Its weights at their true size, where they were asked for.
    """

    fitness: float
    status: Status
    history: tuple[Measured, ...]
    seconds: float
    weights: Weights | None = None

    @classmethod
    def restore(cls, plain: Mapping[str, Any]) -> "Outcome":
        return cls(**{**plain, "history": tuple(map(Measured._make, plain["history"]))})
