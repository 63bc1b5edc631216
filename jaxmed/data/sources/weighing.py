"""Choosing between the ways to read a study: take one that clearly wins, or else ask."""

import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from jaxmed.errors import JaxmedError, listing

T = TypeVar("T")

DECISIVE = 4  # How many times the weight of every rival a reading needs.


@dataclass(frozen=True)
class Reading(Generic[T]):
    """One possible answer to a question such as "where are the labels?".

    Attributes:
        source: What it reads, in words: "the column 'dx'".
        evidence: The counts that a user needs to recognise it: "3 classes in 48 rows".
        option: What to type to choose it.
        weight: How strongly the evidence favours it. Only ratios matter.
    """

    source: str
    evidence: str
    option: str
    weight: float
    answer: T

    def __str__(self) -> str:
        return f"{self.source} ({self.evidence})"


def choose(
    claim: str, readings: Sequence[Reading[T]], agree: Callable[[T, T], bool] = operator.eq
) -> tuple[T, str]:
    """Return the answer that clearly wins, and a sentence that says why.

    Args:
        claim: The start of a sentence that a reading's source completes: "the labels come from".
        readings: At least one. Of equal weights, the first is preferred.
        agree: Whether the best answer makes another one needless, so that it is no rival.

    Raises:
        JaxmedError: If a rival is close. The message shows each, with the option that picks it.

    >>> dx = Reading("the column 'dx'", "3 classes", "--label-column dx", 1, "dx")
    >>> choose("the labels come from", [dx])
    ('dx', "The labels come from the column 'dx' (3 classes).")
    """
    best, *others = sorted(readings, key=lambda reading: -reading.weight)
    rivals = [other for other in others if not agree(best.answer, other.answer)]
    if close := [rival for rival in rivals if DECISIVE * rival.weight > best.weight]:
        sources = " or ".join(map(str, (best, *close)))
        options = " or ".join(reading.option for reading in (best, *close))
        raise JaxmedError(f"it is not clear whether {claim} {sources}: choose with {options}")
    beaten = f", which fits better than {listing(rivals, 2)}" if rivals else ""
    return best.answer, f"{claim.capitalize()} {best}{beaten}."


def determines(keys: Iterable[Hashable], values: Iterable[Hashable]) -> bool:
    """Say whether equal keys always have equal values. Pairs with a blank are passed over.

    >>> determines("aabb", "1111"), determines("1111", "aabb")
    (True, False)
    """
    pairs = {pair for pair in zip(keys, values, strict=True) if "" not in pair}
    return len(pairs) == len({key for key, _ in pairs})


def same_partition(ones: Sequence[Hashable], others: Sequence[Hashable]) -> bool:
    """Say whether two lists divide the images alike, whatever they call the parts."""
    return len({*ones}) == len({*others}) == len({*zip(ones, others, strict=True)})
