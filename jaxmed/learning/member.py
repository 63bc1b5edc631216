"""A recipe is data: a function from a budget to the members of an ensemble."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, TypeVar

from jaxmed.data import Augmentation
from jaxmed.data.transforms.preprocessing import Steps
from jaxmed.models import NETWORKS
from jaxmed.search import Search, Space
from jaxmed.search.space import extremes
from jaxmed.training import Candidate, Stage

T = TypeVar("T")


class Budget(StrEnum):
    """An amount of work, the same on every device."""

    QUICK = "quick"
    STANDARD = "standard"
    PAPER = "paper"

    def pick(self, quick: T, standard: T, paper: T) -> T:
        return (quick, standard, paper)[list(Budget).index(self)]


@dataclass(frozen=True)
class Autoencoder:
    """A U-Net that trains first, on the training images. Its encoder starts the member's."""

    hyperparameters: Mapping[str, Any]
    stage: Stage


@dataclass(frozen=True, kw_only=True)
class Member:
    """How one model is searched for and trained.

    Attributes:
        trunk: A pretrained trunk from ``models.TRUNKS``, or None. The network says how much of it
            stays frozen and cached.
        reading: ``"levels"`` or ``"patches"``, to read its middle layers and not its output.
        network: What trains, from ``models.NETWORKS``.
        preprocessing: Steps from ``data.preprocessing.STEPS``, each with its arguments.
        views: The augmented views of each training image that go through a frozen trunk. Without
            one, every draw is augmented anew.
        most_views: If given, a large data set gets fewer views, to stay within so many in all.
        tests_on_views: Whether a prediction is the mean over an image's views.
        inner_folds: With more than one, a candidate's fitness is its mean over so many folds of the
            training data, and the winner's networks from all the folds vote.
        autoencoder: If there is one, ``search`` also picks among its channels.
        fixed: The hyperparameters that are not searched.
        search_epochs: How long a candidate trains before its validation loss is taken.
        stages: How the winner trains. Its best epoch is kept.
        baseline: Whether it is there only for comparison, outside the ensemble.
        input: What it reads, from ``learning.INPUTS``. By default, its trunk's features, or pixels
            if no part of a trunk stays frozen.
        learner: How it is obtained, from ``learning.LEARNERS``. By default, by gradient descent,
            after the ``autoencoder`` if it has one.
    """

    name: str
    trunk: str | None = None
    reading: str | None = None
    network: str
    image_size: int
    preprocessing: Steps = field(default_factory=dict)
    augmentation: Augmentation = field(default_factory=Augmentation)
    views: int = 0
    most_views: int | None = None
    tests_on_views: bool = False
    inner_folds: int = 1
    autoencoder: Autoencoder | None = None
    fixed: Mapping[str, Any] = field(default_factory=dict)
    space: Space = field(default_factory=dict)
    search: Search = field(default_factory=Search)
    search_epochs: int = 10
    stages: tuple[Stage, ...]
    baseline: bool = False
    input: str | None = None
    learner: str | None = None

    def candidate(self, values: Mapping[str, Any]) -> Candidate:
        """Return the candidate with these values from the space."""
        return Candidate.of({**self.fixed, **values})

    def largest(self) -> Candidate:
        sizes = (*NETWORKS[self.network].widths, "batch_size")
        return self.candidate(
            {name: extremes(self.space[name])[-1] for name in sizes if name in self.space}
        )

    def search_stage(self) -> Stage:
        """Return the stage that the search's candidates train in."""
        return replace(self.stages[0], epochs=self.search_epochs)

    def sized(self, images: int) -> "Member":
        """Return it with as many views as a data set of this size gets."""
        room = self.views if self.most_views is None else max(self.most_views // images - 1, 0)
        return replace(self, views=min(self.views, room))

    def as_baseline(self, **changes: Any) -> "Member":
        return replace(self, baseline=True, **changes)


Recipe = Callable[[Budget], Sequence[Member]]
