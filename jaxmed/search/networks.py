"""A search whose candidates are networks: each generation trains as one population."""

import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from jaxtyping import PRNGKeyArray

from jaxmed.progress import Progress
from jaxmed.search.loop import Search, Trial, run_search
from jaxmed.search.space import Space
from jaxmed.training import Candidate, Outcome, Stage, Trainer

LEADERS, LEAST_EPOCHS = 3, 6  # The start of a shorter training says too little about its end.


def search_networks(
    space: Space,
    candidate: Callable[[Mapping[str, Any]], Candidate],
    trainers: Sequence[Trainer],
    stage: Stage,
    search: Search,
    key: PRNGKeyArray,
    progress: Progress,
    name: str = "Searching",
) -> list[Trial]:
    """With a trainer for each of several folds, fitness is the mean over them."""
    each = stage.epochs * len(trainers)
    earlier: list[list[Outcome]] = [[] for _ in trainers]
    with progress.stage(name, search.population * search.generations * each) as advance:

        def score(generation: list[dict[str, Any]]) -> list[Outcome]:
            advance((search.population - len(generation)) * each)
            candidates, by_fold = [*map(candidate, generation)], []
            for trainer, outcomes in zip(trainers, earlier, strict=True):
                bar = hopeless_above(outcomes, stage.epochs) if search.prunes else None
                by_fold.append(trainer.score(candidates, stage, advance, bar))
                outcomes += by_fold[-1]
            return [*map(mean_outcome, zip(*by_fold, strict=True))]

        return run_search(space, score, search, key)


def hopeless_above(earlier: Sequence[Outcome], epochs: int) -> dict[int, float]:
    """Return the validation loss at which to give up, after 2, 4, 8… epochs.

    It is the worst that any of the leaders had by then, and no less than the best final loss.
    Only earlier generations count, so the verdict does not depend on who finishes first.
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
    """If a candidate diverged or was stopped in one fold, so it was overall."""
    status = max((one.status for one in by_fold), key=("ok", "stopped", "diverged").index)
    fitness = statistics.fmean(one.fitness for one in by_fold)
    return Outcome(fitness, status, (), sum(one.seconds for one in by_fold))
