"""A recipe is data: a function from a budget to the members of an ensemble."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Annotated, Any, TypeVar

from msgspec import Meta

from jaxmed.introspection import as_plain
from jaxmed.learning.architecture import Architecture
from jaxmed.models import NETWORKS
from jaxmed.search import Search, Space
from jaxmed.search.space import extremes
from jaxmed.training import Candidate, Stage

T = TypeVar("T")


class Budget(StrEnum):
    """How much work a recipe asks for. It is the same on every device.

    ``QUICK`` is for a first look, ``STANDARD`` is the default, and ``PAPER`` follows the published
    protocol. A recipe is handed one, and picks its sizes and epochs by it.

    Example:
        >>> Budget("standard").pick(quick=32, standard=64, paper=224)
        64
    """

    QUICK = "quick"
    STANDARD = "standard"
    PAPER = "paper"

    def pick(self, quick: T, standard: T, paper: T) -> T:
        """Return the argument that is named after this budget."""
        return (quick, standard, paper)[list(Budget).index(self)]


@dataclass(frozen=True)
class Autoencoder:
    """A U-Net that trains first, on the training images. Its encoder starts the member's."""

    hyperparameters: Mapping[str, Any]
    stage: Stage


@dataclass(frozen=True, kw_only=True)
class Member(Architecture):
    """One model of an ensemble: what it reads, what is searched for, and how the winner trains.

    A search trains candidates, each with its own hyperparameters from ``space``, for a few epochs.
    The one with the lowest validation loss then trains in full, and votes in the ensemble.

    Attributes:
        name: What the results call it. No two members of a recipe share one.
        trunk: A pretrained trunk from ``models.TRUNKS``, or None. The network says how much of it
            stays frozen and cached.
        reading: ``"levels"`` or ``"patches"``, to read the trunk's middle layers, not its output.
        network: What trains, from ``models.NETWORKS``. Gradient descent needs one.
        image_size: The side, in pixels, that images are resized to.
        preprocessing: Steps from ``data.transforms.preprocessing.STEPS``, in order, each with its
            arguments.
        augmentation: The random changes that are made to training images.
        views: The augmented views of each training image that go through a frozen trunk. Without
            one, every draw is augmented anew.
        most_views: If given, a large data set gets fewer views, to stay within so many in all.
        tests_on_views: Whether a prediction is the mean over an image's views.
        inner_folds: With more than one, a candidate's fitness is its mean over so many folds of the
            training data, and the winner's networks from all the folds vote.
        autoencoder: If there is one, ``search`` also picks among its channels.
        fixed: The hyperparameters that are not searched.
        space: The hyperparameters that are searched, each with its range or its choices.
        search: The optimizer that searches the space, and how many candidates it may try.
        search_epochs: How many epochs a candidate trains before its validation loss is taken.
        stages: How the winner trains. Its best epoch is kept. Gradient descent needs one or more.
        baseline: Whether it is there only for comparison, outside the ensemble.
        input: What it reads, from ``learning.INPUTS``. By default, its trunk's features, or pixels
            if no part of a trunk stays frozen.
        learner: How it is obtained, from ``learning.LEARNERS``. By default, by gradient descent,
            after the ``autoencoder`` if it has one.

    Example:
        >>> from jaxmed.search import Log
        >>> member = Member(
        ...     name="head",
        ...     trunk="resnet18",
        ...     network="dense-head",
        ...     image_size=224,
        ...     fixed={"units": 64},
        ...     space={"learning_rate": Log(1e-4, 1e-2)},
        ...     search=Search("gwo", population=6, generations=5),
        ...     stages=(Stage(epochs=30, patience=5),),
        ... )
        >>> member.candidate({"learning_rate": 0.003}).learning_rate
        0.003
    """

    most_views: int | None = None
    tests_on_views: bool = False
    inner_folds: Annotated[int, Meta(ge=1, le=100)] = 1
    autoencoder: Autoencoder | None = None
    space: Space = field(default_factory=dict)
    search: Search = field(default_factory=Search)
    search_epochs: Annotated[int, Meta(ge=1, le=1_000_000)] = 10
    stages: tuple[Stage, ...] = ()
    baseline: bool = False

    def candidate(self, values: Mapping[str, Any]) -> Candidate:
        """Return the candidate with these values from the space."""
        return Candidate.of({**self.fixed, **values})

    def largest(self) -> Candidate:
        """Return the candidate with the widest layers and the largest batch in the space."""
        widths = NETWORKS[self.network].widths if self.network else ()
        sizes = (*widths, "batch_size")
        return self.candidate(
            {name: extremes(self.space[name])[-1] for name in sizes if name in self.space}
        )

    def search_stage(self) -> Stage:
        """Return the stage that the search's candidates train in."""
        return replace(self.stages[0], epochs=self.search_epochs)

    def sized(self, images: int) -> "Member":
        """Return it with as many views as a data set of this size gets."""
        if self.most_views is None:
            return self
        return replace(self, views=min(self.views, max(self.most_views // images - 1, 0)))

    def describe(self) -> dict[str, Any]:
        """Return its fields as plain values, with the type of each dimension of its space."""
        space = {name: {"type": type(d).__name__, **vars(d)} for name, d in self.space.items()}
        return as_plain(vars(self) | {"space": space})

    def as_baseline(self, **changes: Any) -> "Member":
        """Return it, with any changed fields, as a model that is tested but does not vote."""
        return replace(self, baseline=True, **changes)


Recipe = Callable[[Budget], Sequence[Member]]
