"""A recipe is data: a function from a budget to the members of an ensemble."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeVar

from jaxmed.data import Augmentation
from jaxmed.search import Search, Space

T = TypeVar("T")


class Budget(StrEnum):
    """An amount of work, the same on every device."""

    QUICK = "quick"
    STANDARD = "standard"
    PAPER = "paper"

    def pick(self, quick: T, standard: T, paper: T) -> T:
        return (quick, standard, paper)[list(Budget).index(self)]


@dataclass(frozen=True, kw_only=True)
class Member:
    """How one model is searched for and trained.

    Attributes:
        trunk: A frozen trunk from ``models.TRUNKS``, or None for a network that reads pixels.
        network: What trains, from ``models.NETWORKS``.
        views: The augmented views of each training image that go through the trunk. Without a
            trunk, every draw is augmented anew.
        search_epochs: How long a candidate trains before its validation loss is taken.
        epochs: How long the winner may train. Its best epoch is kept.
        patience: The winner stops after this many epochs without a better one.
    """

    name: str
    trunk: str | None = None
    network: str
    image_size: int
    augmentation: Augmentation
    views: int = 0
    space: Space
    search: Search
    search_epochs: int
    epochs: int
    patience: int


Recipe = Callable[[Budget], tuple[Member, ...]]
