"""Which classified images a page of heat maps shows."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from jaxmed.targets.classes.calls import Calls

MISTAKES, SUCCESSES, UNCERTAIN = 16, 8, 100


def least_certain(calls: Calls) -> tuple[list[int], str]:
    """Return the positions of the closest calls, and a sentence that says so."""
    chosen = np.argsort(calls.margins, kind="stable")[:UNCERTAIN].tolist()
    return chosen, f"{len(chosen)} of {len(calls.outputs)} images, the least certain first."


def worst_mistakes(calls: Calls, labels: np.ndarray, groups: np.ndarray) -> tuple[list[int], str]:
    """Return the worst mistakes, taking turns by group, and then successes, by turns of class."""
    order = np.argsort(calls.probabilities[np.arange(len(labels)), labels], kind="stable")
    wrong = (calls.predicted != labels)[order]
    mistakes = {*_by_turns(order[wrong], groups)[:MISTAKES]}
    successes = _by_turns(_by_turns(order[~wrong][::-1], groups), labels)[:SUCCESSES]
    return [*(position for position in order if position in mistakes), *successes], (
        f"{wrong.sum()} of {len(labels)} held-out images were called wrongly. The worst mistakes"
        " come first, from as many patients as possible, and then some right answers."
    )


def _by_turns(positions: Iterable[int], kinds: np.ndarray) -> list[int]:
    """Put each kind's first before any kind's second."""
    turns: dict[int, Iterator[int]] = defaultdict(itertools.count)
    return sorted(positions, key=lambda position: next(turns[kinds[position]]))
