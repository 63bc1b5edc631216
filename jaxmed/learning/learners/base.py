"""The contract of a learner, which says how a model is obtained."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jaxmed.data import Augmentation, Split
from jaxmed.learning.architecture import Architecture
from jaxmed.learning.needs import Needs
from jaxmed.models import Trunk, Weights
from jaxmed.progress import SILENT, Progress
from jaxmed.storage.journal import Journal
from jaxmed.targets import Target
from jaxmed.training import Examples

if TYPE_CHECKING:
    from jaxmed.learning.member import Member
    from jaxmed.search import Trial


class Fold(NamedTuple):
    """What one set of parameters is fitted to, and judged by. No test case is ever in it.

    Attributes:
        groups: A number for each training case, which its patient and its duplicates share.
        strata: Each training case's stratum, for a learner that splits them further.
        augmentation: What may be done to the training inputs, if they are images.
    """

    training: Examples
    validation: Examples
    groups: Int[np.ndarray, " case"]
    strata: Int[np.ndarray, " case"]
    augmentation: Augmentation | None = None


@dataclass(frozen=True)
class Context:
    """What a learner is handed beside its data.

    Attributes:
        journal: Where it may keep costly results, for an interrupted job to carry on from.
        schedule: As the user asked for it, as is ``precision``. None leaves it to the device.
        inherited: The weights of the trunk that ``Learner.divide`` kept for training.
    """

    progress: Progress = SILENT
    journal: Journal = field(default_factory=Journal)
    schedule: str | None = None
    precision: str | None = None
    inherited: Weights = field(default_factory=dict)


@dataclass(frozen=True)
class Fitted:
    """What a learner returns.

    Attributes:
        parameters: For each fold, its arrays by name, which may be nested. The folds vote equally.
        chosen: The hyperparameters that it settled on. They join the architecture's ``fixed``.
        trials: The candidates that it tried, for ``trials.csv``.
        curves: How the training went, in plain values for ``run.json``.
    """

    parameters: Sequence[Mapping[str, Any]] = field(repr=False)
    chosen: Mapping[str, Any] = field(default_factory=dict)
    trials: Sequence["Trial"] = field(default=(), repr=False)
    curves: Mapping[str, Any] = field(default_factory=dict, repr=False)


class Learner(ABC):
    """A way to obtain a model's parameters, and the pure function that they are parameters of.

    It holds no state, and is built without arguments. If the member has a ``space``, searching
    that is the learner's own job.

    Example:
        >>> import jax.numpy as jnp
        >>> class Prior(Learner):  # It ignores the inputs, and gives each class its share.
        ...     def fit(self, member, folds, target, key, context):
        ...         return Fitted([{"counts": np.bincount(f.training.labels)} for f in folds])
        ...
        ...     def logits(self, architecture, target, parameters, inputs):
        ...         return jnp.tile(jnp.log(parameters["counts"]), (len(inputs), 1))
        >>> examples = Examples(np.zeros((3, 1, 5)), labels=np.array([0, 1, 1]))
        >>> fold = Fold(examples, examples, groups=np.arange(3), strata=examples.labels)
        >>> Prior().fit(None, [fold], None, None, Context()).parameters
        [{'counts': array([1, 2])}]
    """

    @abstractmethod
    def fit(
        self,
        member: "Member",
        folds: Sequence[Fold],
        target: Target,
        key: PRNGKeyArray,
        context: Context,
    ) -> Fitted:
        """Fit parameters to each fold's training examples."""

    @abstractmethod
    def logits(
        self, architecture: Architecture, target: Target, parameters: Any, inputs: Array
    ) -> Float[Array, "batch output"]:
        """Apply one fold's parameters to a batch, one view of each case. This must be pure."""

    def check(self, member: "Member") -> None:  # noqa: B027
        """Refuse a member that it cannot fit, before anything is loaded."""

    def divide(self, architecture: Architecture, trunk: Trunk) -> tuple[Trunk | None, Weights]:
        """Take a trunk apart into what stays frozen, and weights to start training from."""
        return trunk, {}

    def needs(
        self,
        member: "Member",
        shape: tuple[int, ...],
        target: Target,
        splits: Sequence[Split],
        context: Context,
    ) -> Needs:
        """Say what it will take to fit inputs of this ``shape`` once for each split."""
        return Needs()

    def marks_maps(self, shape: tuple[int, ...]) -> bool:
        """Say whether ``logits`` passes maps of its own through ``models.mark``, for Grad-CAM."""
        return False
