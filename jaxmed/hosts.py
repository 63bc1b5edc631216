"""Work that the processes of a ``jax.distributed`` job share. Alone, each call is a plain one.

All the processes must ask for results in the same order, and from one thread.
"""

import pickle
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import numpy as np

T = TypeVar("T")
R = TypeVar("R")


def is_lead() -> bool:
    """Say whether this is the one process that writes."""
    return jax.process_index() == 0


def from_lead(function: Callable[[], R]) -> R:
    """Call a function in the lead, and give every process its result or its error."""
    return from_each(function if is_lead() else lambda: None)[0]


def share(items: Sequence[T]) -> Sequence[T]:
    """Deal the items out, and return this process's."""
    return items[jax.process_index() :: jax.process_count()]


def join_shares(function: Callable[[], Sequence[R]]) -> list[R]:
    """Given a function that returns a result for each item of a ``share``, return all of them."""
    shares = from_each(function)
    places = (divmod(position, len(shares)) for position in range(sum(map(len, shares))))
    return [shares[process][turn] for turn, process in places]


def from_each(function: Callable[[], Any]) -> list[Any]:
    """Return what a function gives in each process. An error in one is raised in all."""
    if jax.process_count() == 1:
        return [function()]
    from jax.experimental.multihost_utils import process_allgather

    try:
        own = function()
    except Exception as error:
        own = error
    message = np.frombuffer(pickle.dumps(own), np.uint8)
    longest = process_allgather(np.int32(len(message))).max()
    messages = process_allgather(np.pad(message, (0, longest - len(message))))
    results = [pickle.loads(one.tobytes()) for one in messages]
    for result in (own, *results):
        if isinstance(result, Exception):
            raise result
    return results
