"""Taking the candidates of one program through their stages, epoch by epoch."""

import functools
import itertools
import math
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from jaxmed.models import Weights
from jaxmed.progress import Advance
from jaxmed.storage.journal import Autosave, Journal
from jaxmed.training import step
from jaxmed.training.candidate import Candidate, Outcome
from jaxmed.training.family import Family
from jaxmed.training.feed import Epoch, Feed
from jaxmed.training.optimizers import Moments
from jaxmed.training.padding import padded_flops
from jaxmed.training.preparation import Preparation
from jaxmed.training.stages import EpochMetrics, Monitor, Stage
from jaxmed.training.state import TrainState, resized
from jaxmed.training.step import Bucket, Hyper, PopulationTotals, State

Ending = tuple[Outcome, State | None]  # With the arrays to go on from, if they are kept.


class Setup(NamedTuple):
    """What all the candidates of a trainer share: their key, first weights and examples."""

    key: PRNGKeyArray
    inherited: Weights
    preparation: Preparation
    training: Feed
    validation: Feed
    epoch: Callable[[int], Epoch]
    most_rows: int  # In a validation pass. Candidates of any batch size share its program.


class Task(NamedTuple):
    """What one call of a trainer asks for.

    Attributes:
        keeps_best: Whether to validate every epoch and keep the best weights, as a final training
            does. Otherwise the last epoch counts, as in a search.
        thresholds: For some epochs, the validation loss above which a candidate is stopped.
        keeps_state: Whether to copy the last weights and moments to the host, to go on from later.
    """

    stages: Sequence[Stage]
    keeps_best: bool = False
    thresholds: Mapping[int, float] = {}
    keeps_state: bool = False


@dataclass(frozen=True)
class Chunk:
    """Candidates that one program trains side by side, all from the same epoch.

    The program has a fixed number of ``lanes``. The last candidate is repeated to fill them.
    """

    setup: Setup
    task: Task
    family: Family
    bucket: Bucket
    lanes: int
    states: Sequence[TrainState]

    @property
    def candidates(self) -> list[Candidate]:
        return [one.candidate for one in self.states]

    def train(self, place: Journal, advance: Advance, abandoned: threading.Event) -> list[Ending]:
        """Do the task, from where an interrupted job left it in the journal, if one did."""
        began, autosave = time.perf_counter(), Autosave(place)
        hyper = self._stack([self._hyper(candidate) for candidate in self.candidates])
        monitors = [Monitor(one.learning_rate) for one in self.candidates]
        state, done = None, self.states[0].epochs
        if earlier := place.get():
            weights, moments = earlier["state"]
            state, done = State(weights, Moments(*moments)), earlier["epochs"]
            monitors = [*map(Monitor.restore, earlier["monitors"])]
        stages = enumerate(self.task.stages)
        epochs = ((number, epoch) for number, stage in stages for epoch in range(stage.epochs))
        advance(len(monitors) * (done - self.states[0].epochs))
        for overall, (number, epoch) in itertools.islice(enumerate(epochs), done, None):
            if abandoned.is_set():
                raise CancelledError
            if state is None or epoch == 0:
                state = self._begin(number, hyper, monitors, state)
            if not all(monitor.stopped for monitor in monitors):
                rates = self._stack([np.float32(monitor.learning_rate) for monitor in monitors])
                state, totals = self._descend(hyper._replace(learning_rate=rates), state, overall)
                self._review(number, epoch, monitors, hyper, state, totals)
                if autosave.is_due:
                    plain = {"state": jax.device_get(state), "monitors": [*map(vars, monitors)]}
                    autosave.put(plain | {"epochs": overall + 1})
            advance(len(monitors))
        seconds = (time.perf_counter() - began) / len(monitors)
        return [self._end(lane, monitor, state, seconds) for lane, monitor in enumerate(monitors)]

    def _begin(self, number: int, hyper: Hyper, monitors: Sequence[Monitor], state: Any) -> State:
        """Enter a stage: from the best weights so far, from the states' arrays, or from the key."""
        stage = self.task.stages[number]
        for monitor in monitors:
            monitor.begin(stage)
        if number:
            best = self._stack([one.weights or _lane(state.weights, 0) for one in monitors])
            return step.restart(self.family, self.bucket.devices, stage.frozen, best)
        if kept := [one.arrays for one in self.states if one.arrays]:
            pad = functools.partial(self.family.pad, widths=self.bucket.widths)
            return self._stack([resized(arrays, pad) for arrays in kept])
        widths = self._stack([np.array(self._widths(one), np.int32) for one in self.candidates])
        static = self.family, self.bucket.widths, self.bucket.devices, stage.frozen
        return step.start(*static, self.setup.key, self.setup.inherited, hyper.settings, widths)

    def _end(self, lane: int, monitor: Monitor, state: Any, seconds: float) -> Ending:
        """Return one candidate's outcome, with its arrays if it may go on."""
        candidate = self.states[lane].candidate
        crop = functools.partial(self.family.crop, widths=self._widths(candidate))
        weights = monitor.weights and crop(monitor.weights)
        outcome = Outcome(monitor.best, monitor.status, tuple(monitor.history), seconds, weights)
        goes_on = self.task.keeps_state and not monitor.stopped
        return outcome, resized(_lane(state, lane), crop) if goes_on else None

    def _descend(
        self, hyper: Hyper, state: State, epoch: int
    ) -> tuple[State, list[PopulationTotals]]:
        """Queue an epoch's steps. In lockstep, the smallest batch may take several calls."""
        feed, bucket, totals = self.setup.training, self.bucket, list[PopulationTotals]()
        steps = 1 if bucket.stepwise else feed.passes(bucket.rows) if bucket.lockstep else None
        for block in feed.blocks(self.setup.epoch(epoch), bucket.devices):
            jax.block_until_ready(totals[:-1])  # Stay one block ahead of the device, and no more.
            first, last = block.batches(hyper.batch_size)
            for offset in range(0, (last - first).max(), steps) if steps else [0]:
                static = self.family, bucket, steps
                state, own = step.train(
                    *static, self.setup.preparation, block, offset, hyper, state
                )
                totals.append(own)
        return state, totals

    def _review(
        self,
        number: int,
        epoch: int,
        monitors: Sequence[Monitor],
        hyper: Hyper,
        state: State,
        totals: Iterable[PopulationTotals],
    ) -> None:
        """Validate if this epoch calls for it, and let each monitor decide what comes next."""
        stage, task = self.task.stages[number], self.task
        if not (task.keeps_best or epoch in task.thresholds or epoch == stage.epochs - 1):
            return
        means = np.hstack([_mean(totals, self.setup.training), self._validate(hyper, state)])
        for lane, monitor in enumerate(monitors):
            if monitor.stopped:
                continue
            measured = EpochMetrics(number, monitor.learning_rate, *means[lane].tolist())
            if not task.keeps_best:
                monitor.add_latest(measured, task.thresholds.get(epoch, math.inf))
            elif monitor.add(measured, stage):
                monitor.weights = _lane(state.weights, lane)

    def _validate(self, hyper: Hyper, state: State) -> np.ndarray:
        feed, bucket = self.setup.validation, self.bucket
        rows = bucket.rows if bucket.accumulates or bucket.lockstep else self.setup.most_rows
        passes = feed.passes(rows) if bucket.lockstep else None
        static = self.family, bucket.widths, rows, passes, bucket.devices, bucket.form
        shared = bucket.objective, self.setup.preparation
        totals = (
            step.validate(*static, *shared, block, hyper.settings, state.weights)
            for block in feed.blocks(feed.in_order, bucket.devices)
        )
        return _mean(totals, feed)

    def _hyper(self, candidate: Candidate) -> Hyper:
        return Hyper(
            learning_rate=np.float32(candidate.learning_rate),
            momentum=np.float32(candidate.momentum),
            l2=np.float32(candidate.l2),
            optimizer=np.int32(self.bucket.optimizers.index(candidate.optimizer)),
            batch_size=np.int32(candidate.batch_size),
            settings=self.family.settings(candidate.network),
        )

    def _widths(self, candidate: Candidate) -> tuple[int, ...]:
        return self.family.widths(candidate.network)

    def _stack(self, values: list[Any]) -> Any:
        filled = values + values[-1:] * (self.lanes - len(values))
        return jax.tree.map(lambda *leaves: np.stack(leaves), *filled)


def padding_share(chunks: Sequence[Chunk]) -> float:
    """Return the share of these chunks' products that falls on padded units, rows and lanes."""
    useful = sum(
        c.family.flops(c.family.widths(one.network)) for c in chunks for one in c.candidates
    )
    return 1 - useful / sum(
        padded_flops(
            c.family,
            (c.bucket.rows, *c.bucket.widths),
            c.lanes,
            min(one.batch_size for one in c.candidates),
        )
        for c in chunks
    )


def _lane(arrays: Any, lane: int) -> Any:
    """Copy one candidate's part of a population's arrays to the host."""
    return jax.tree.map(lambda array: np.array(np.asarray(array)[lane]), arrays)


def _mean(totals: Iterable[PopulationTotals], feed: Feed) -> np.ndarray:
    return np.sum([np.asarray(one) for one in totals], axis=0) / len(feed.examples.labels)
