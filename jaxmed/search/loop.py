"""Ask, train, tell: the loop that runs every strategy, and the memo that spares it repeats."""

import itertools
import math
from collections.abc import Callable, Sequence

from jaxtyping import PRNGKeyArray

from jaxmed.errors import JaxmedError, check_whole, listing, lookup
from jaxmed.progress import Advance, ignore
from jaxmed.search.registry import STRATEGIES
from jaxmed.search.space import Space
from jaxmed.search.strategy import Request, Search, Trial
from jaxmed.training import Outcome

Evaluate = Callable[[list[Request]], Sequence[Outcome]]


class Memo:
    """Answers requests with trials, and passes to ``evaluate`` only those that it has not seen.

    ``evaluate`` is given a generation's new requests at once, and returns an outcome for each. Any
    other request gets its earlier fitness and the status ``"repeat"``.
    ``skipped`` is told its epochs.
    """

    def __init__(self, evaluate: Evaluate, skipped: Advance = ignore) -> None:
        self._evaluate, self._skipped = evaluate, skipped
        self._fitness: dict[object, float] = {}

    def __call__(self, requests: Sequence[Request], generation: int = 0) -> list[Trial]:
        names = [(frozenset(one.values.items()), one.epochs) for one in requests]
        new = {n: one for n, one in zip(names, requests, strict=True) if n not in self._fitness}
        outcomes = dict(zip(new, self._evaluate([*new.values()]), strict=True))
        trials = []
        for name, (values, epochs, _) in zip(names, requests, strict=True):
            if name in self._fitness:
                self._skipped(epochs)
                status, seconds = "repeat", 0.0
            else:
                one = outcomes[name]
                self._fitness[name] = one.fitness if math.isfinite(one.fitness) else math.inf
                status, seconds = one.status, one.seconds
            trials.append(Trial(generation, values, self._fitness[name], status, seconds, epochs))
        return trials


def run_search(
    space: Space, memo: Memo, search: Search, key: PRNGKeyArray, epochs: int = 1
) -> list[Trial]:
    """Run a search's strategy to its end, and return every trial in order.

    Args:
        memo: Answers each generation's requests. Several searches may share one.
        epochs: The length of a full training.
    """
    strategy = lookup(STRATEGIES, search.strategy, "strategy")
    state, trials = strategy.init(space, search, epochs, key), list[Trial]()
    for generation in itertools.count():
        if not (requests := strategy.ask(state)):
            break
        for request in requests:
            _check(request, space, trials, epochs)
        trials = trials + memo(requests, generation)
        state = strategy.tell(state, trials)
    return trials


def best_trial(trials: Sequence[Trial]) -> Trial:
    """Return the trial with the lowest validation loss, or the first of several."""
    if not trials:
        raise JaxmedError("the strategy asked for no candidates")
    best = min(trials, key=lambda trial: trial.fitness)
    if best.fitness == math.inf:
        raise JaxmedError(f"all {len(trials)} candidates diverged")
    return best


def _check(request: Request, space: Space, trials: Sequence[Trial], epochs: int) -> None:
    if request.values.keys() != space.keys():
        raise JaxmedError(f"{request} must have a value for each of {listing(space)}, and no other")
    check_whole("a request's epochs", request.epochs, 1, epochs)
    if request.parent is not None and not (
        request.parent in range(len(trials)) and trials[request.parent].values == request.values
    ):
        raise JaxmedError(f"the parent of {request} is not an earlier trial of the same values")
