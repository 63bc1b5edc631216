"""Ask, train, tell: a search over a typed space whose candidates are costly to score."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from jaxtyping import PRNGKeyArray

from jaxmed.errors import JaxmedError, check_whole
from jaxmed.introspection import fingerprint
from jaxmed.optim import Algorithm, AskTell, find_optimizer
from jaxmed.optim.solve import rehearse
from jaxmed.search.space import Space, decode


@dataclass(frozen=True)
class Search:
    """At most ``population × generations`` candidates.

    The search stops early after ``patience`` generations in a row without a better one. If it
    ``prunes``, a network that falls behind the leaders of earlier generations stops training.
    """

    optimizer: str | Algorithm = "woa"
    population: int = 5
    generations: int = 11
    patience: int | None = None
    prunes: bool = True

    def check(self) -> None:
        """Raise now what starting this search would raise, such as too small a population."""
        check_whole("population", self.population, 1, 100_000)
        check_whole("generations", self.generations, 1, 1_000_000)
        if self.patience is not None:
            check_whole("patience", self.patience, 1, 1_000_000)
        kind: Any = find_optimizer(self.optimizer)
        rehearse(kind, self.population)

    def describe(self) -> dict[str, Any]:
        """Return plain values that change whenever the search would."""
        return vars(self) | {"optimizer": fingerprint(find_optimizer(self.optimizer))}


class Score(Protocol):
    """What the search reads of a scored candidate. The trainer's ``Outcome`` is one."""

    @property
    def fitness(self) -> float: ...
    @property
    def status(self) -> str: ...
    @property
    def seconds(self) -> float: ...


class Trial(NamedTuple):
    generation: int
    values: dict[str, Any]
    fitness: float
    status: str
    seconds: float


def run_search(
    space: Space,
    score: Callable[[list[dict[str, Any]]], Sequence[Score]],
    search: Search,
    key: PRNGKeyArray,
) -> list[Trial]:
    """Return every trial, in order. ``score`` is given a generation's new settings at once.

    Settings that were scored before keep their fitness, with the status ``"repeat"``.
    """
    side = np.ones(len(space), np.float32)
    optimizer = AskTell(
        -side, side, search.optimizer, search.population, search.generations, key=key
    )
    known: dict[tuple[Any, ...], float] = {}
    trials: list[Trial] = []
    for generation in range(search.generations):
        asked = [decode(space, point) for point in optimizer.ask().tolist()]
        settings = [tuple(values.values()) for values in asked]
        new = {s: values for s, values in zip(settings, asked, strict=True) if s not in known}
        scores = dict(zip(new, score(list(new.values())), strict=True))
        for setting, values in zip(settings, asked, strict=True):
            if setting in known:
                trials.append(Trial(generation, values, known[setting], "repeat", 0.0))
            else:
                one = scores[setting]
                known[setting] = one.fitness if math.isfinite(one.fitness) else math.inf
                trials.append(Trial(generation, values, known[setting], one.status, one.seconds))
        optimizer.tell([known[setting] for setting in settings])
        leader = min(trials, key=lambda trial: trial.fitness)
        if leader.fitness < math.inf and generation - leader.generation == search.patience:
            break
    return trials


def best_trial(trials: Sequence[Trial]) -> Trial:
    best = min(trials, key=lambda trial: trial.fitness)
    if best.fitness == math.inf:
        raise JaxmedError(f"all {len(trials)} candidates diverged")
    return best
