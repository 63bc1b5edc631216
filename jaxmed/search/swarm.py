"""The strategy in which a population optimizer proposes each generation, and all train in full."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import PRNGKeyArray

from jaxmed.optim import AskTell
from jaxmed.search.space import Space, decode
from jaxmed.search.strategy import Request, Search, Strategy, Trial


class State(NamedTuple):
    """The optimizer searches the box [−1, 1]ᵈ, whose points ``decode`` turns into values."""

    space: Space
    search: Search
    epochs: int
    optimizer: AskTell
    is_over: bool = False


def init(space: Space, search: Search, epochs: int, key: PRNGKeyArray) -> State:
    """Scatter the first generation over the space."""
    side = np.ones(len(space), np.float32)
    sizes = search.population, search.generations
    return State(space, search, epochs, AskTell(-side, side, search.optimizer, *sizes, key=key))


def ask(state: State) -> list[Request]:
    """Ask for a full training at each of the optimizer's points."""
    points = [] if state.is_over else state.optimizer.ask().tolist()
    return [Request(decode(state.space, point), state.epochs) for point in points]


def tell(state: State, trials: Sequence[Trial]) -> State:
    """Move the swarm. The search is over once its generations or its patience run out."""
    search, generation = state.search, trials[-1].generation
    state.optimizer.tell([trial.fitness for trial in trials if trial.generation == generation])
    leader = min(trials, key=lambda trial: trial.fitness)
    is_stale = leader.fitness < math.inf and generation - leader.generation == search.patience
    return state._replace(is_over=is_stale or generation + 1 == search.generations)


SWARM = Strategy(init, ask, tell)
