"""A search whose candidates are networks: each generation trains as one population."""

import functools
import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from jaxtyping import PRNGKeyArray

from jaxmed.errors import JaxmedError
from jaxmed.progress import Advance, Progress, ignore
from jaxmed.search.loop import Evaluate, Memo, best_trial, run_search
from jaxmed.search.space import Space
from jaxmed.search.strategy import Request, Search, Trial
from jaxmed.training import Candidate, Outcome, Stage, Trainer, TrainState, fit_each

LEADERS, LEAST_EPOCHS = 3, 6  # The start of a shorter training says too little about its end.

MakeCandidate = Callable[[Mapping[str, Any]], Candidate]


class Winner(NamedTuple):
    """The best values of a search, their outcome with weights in each fold, and every trial."""

    values: dict[str, Any]
    outcomes: list[Outcome]
    trials: list[Trial]


def search_and_fit(
    space: Space,
    candidate: MakeCandidate,
    trainers: Sequence[Trainer],
    search_stage: Stage,
    stages: Sequence[Stage],
    search: Search,
    key: PRNGKeyArray,
    progress: Progress,
    name: str,
) -> Winner:
    """Search a space for the values with the lowest validation loss, and train them to the end.

    Args:
        space: What is searched. If it is empty there is no search, and the values are ``{}``.
        candidate: Turns values from the space into a candidate.
        trainers: One for each fold. A trial's fitness is the mean over them.
        search_stage: A full training during the search.
        stages: How the winner trains, afresh, in each fold.
        name: What the progress display and any error call the network.
    """
    given = space, candidate, trainers, search_stage, search, key, progress
    trials = search_networks(*given, f"{name}: searching") if space else []
    values = best_trial(trials).values if space else {}
    work = len(trainers) * sum(stage.epochs for stage in stages)
    with progress.stage(f"{name}: training", work) as advance:
        outcomes = fit_each(trainers, candidate(values), stages, advance)
    if mean_outcome(outcomes).status != "ok":
        raise JaxmedError(f"{name} diverged while training")
    return Winner(values, outcomes, trials)


def search_networks(
    space: Space,
    candidate: MakeCandidate,
    trainers: Sequence[Trainer],
    stage: Stage,
    search: Search,
    key: PRNGKeyArray,
    progress: Progress,
    name: str = "Searching",
) -> list[Trial]:
    """Do the search of ``search_and_fit`` alone, and return every trial."""
    folds = len(trainers)
    work = search.population * search.generations * stage.epochs * folds
    with progress.stage(name, work) as advance:
        evaluate = _over_folds(candidate, trainers, stage, search.prunes, advance)
        memo = Memo(evaluate, skipped=lambda epochs: advance(epochs * folds))
        return run_search(space, memo, search, key, stage.epochs)


def repeated_search(
    space: Space, candidate: MakeCandidate, trainers: Sequence[Trainer], stage: Stage
) -> Callable[[Search, PRNGKeyArray], list[Trial]]:
    """Return a function that runs any search on this one problem, so that they can be compared.

    Nothing is pruned, so a candidate's loss does not depend on what was asked before, and values
    that any of the searches has tried train no second time.
    """
    memo = Memo(_over_folds(candidate, trainers, stage, False, ignore))
    return functools.partial(run_search, space, memo, epochs=stage.epochs)


def _over_folds(
    candidate: MakeCandidate,
    trainers: Sequence[Trainer],
    stage: Stage,
    prunes: bool,
    advance: Advance,
) -> Evaluate:
    """Return a function that trains requests in every fold, and averages their outcomes."""
    folds = [_FoldScorer(candidate, trainer, stage, prunes, advance) for trainer in trainers]
    return lambda requests: [*map(mean_outcome, zip(*(f(requests) for f in folds), strict=True))]


@dataclass
class _FoldScorer:
    """Trains a search's requests with one trainer, those of one length as one population.

    Only a trial that is shorter than the ``stage`` can be continued, so only its state is kept,
    and only until it is continued.
    """

    candidate: MakeCandidate
    trainer: Trainer
    stage: Stage
    prunes: bool
    advance: Advance
    finished: list[Outcome] = field(default_factory=list)
    paused: dict[object, TrainState] = field(default_factory=dict)

    def __call__(self, requests: Sequence[Request]) -> list[Outcome]:
        groups, outcomes = defaultdict(list), dict[int, Outcome]()
        for position, (_, epochs, parent) in enumerate(requests):
            groups[epochs, epochs == self.stage.epochs and parent is None].append(position)
        for (epochs, is_whole), positions in sorted(groups.items()):
            own = [requests[position] for position in positions]
            scored = self._train_whole(own) if is_whole else self._train_part(own, epochs)
            outcomes.update(zip(positions, scored, strict=True))
        return [outcomes[position] for position in range(len(requests))]

    def _train_whole(self, requests: Sequence[Request]) -> list[Outcome]:
        thresholds = hopeless_above(self.finished, self.stage.epochs) if self.prunes else None
        candidates = [self.candidate(request.values) for request in requests]
        outcomes = self.trainer.score(candidates, self.stage, self.advance, thresholds)
        self.finished += outcomes
        return outcomes

    def _train_part(self, requests: Sequence[Request], epochs: int) -> list[Outcome]:
        names = [frozenset(request.values.items()) for request in requests]
        states = self.trainer.start([self.candidate(request.values) for request in requests])
        for position, (name, request) in enumerate(zip(names, requests, strict=True)):
            paused = self.paused.get(name)
            if request.parent is not None and paused and paused.epochs < epochs:
                states[position] = self.paused.pop(name)
        states = self.trainer.advance(states, replace(self.stage, epochs=epochs), self.advance)
        if epochs < self.stage.epochs:
            self.paused.update(zip(names, states, strict=True))
        return [state.outcome for state in states]


def hopeless_above(earlier: Sequence[Outcome], epochs: int) -> dict[int, float]:
    """Return the validation loss at which to give up, after 2, 4, 8… epochs.

    It is the worst that any of the leaders, the best three finished trainings, had by then, and no
    less than the best final loss. Only earlier generations count, so the verdict does not depend
    on who finishes first.
    """
    if epochs < LEAST_EPOCHS:
        return {}
    checks = [2**power - 1 for power in range(1, epochs.bit_length()) if 2**power < epochs]
    finished = (outcome for outcome in earlier if outcome.status == "ok")
    leaders = sorted(finished, key=lambda outcome: outcome.fitness)[:LEADERS]
    if len(leaders) < LEADERS:
        return dict.fromkeys(checks, math.inf)
    return {
        epoch: max(leaders[0].fitness, *(one.history[turn].validation_loss for one in leaders))
        for turn, epoch in enumerate(checks)
    }


def mean_outcome(by_fold: Sequence[Outcome]) -> Outcome:
    """Average a candidate's folds. If it diverged or was stopped in one, so it was overall."""
    status = max((one.status for one in by_fold), key=("ok", "stopped", "diverged").index)
    fitness = statistics.fmean(one.fitness for one in by_fold)
    return Outcome(fitness, status, (), sum(one.seconds for one in by_fold))
