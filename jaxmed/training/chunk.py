"""Taking the candidates of one program through their stages, epoch by epoch."""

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

from jaxmed import hardware
from jaxmed.models import Weights
from jaxmed.progress import Advance
from jaxmed.storage import journal
from jaxmed.training import step
from jaxmed.training.candidate import Candidate, Outcome
from jaxmed.training.family import Family
from jaxmed.training.feed import Epoch, Feed
from jaxmed.training.optimizers import Moments
from jaxmed.training.padding import padded_flops
from jaxmed.training.preparation import Preparation
from jaxmed.training.stages import Measured, Record, Stage
from jaxmed.training.step import Bucket, Hyper, State, Tally


class Course(NamedTuple):
    """What all the candidates of a trainer start from, and see."""

    key: PRNGKeyArray
    inherited: Weights
    preparation: Preparation
    training: Feed
    validation: Feed
    epoch: Callable[[int], Epoch]
    most_rows: int  # In a validation pass. Candidates of any batch size share its program.


class Task(NamedTuple):
    """One call of a trainer.

    Attributes:
        keeps: Whether to validate every epoch and keep the best weights, or to measure the last.
        bar: For some epochs, the validation loss above which a candidate is stopped.
    """

    stages: Sequence[Stage]
    keeps: bool
    bar: Mapping[int, float]


@dataclass(frozen=True)
class Chunk:
    """Candidates that one program trains together. The last is repeated to fill its ``lanes``."""

    course: Course
    task: Task
    family: Family
    bucket: Bucket
    lanes: int
    candidates: Sequence[Candidate]

    def train(
        self, place: journal.Journal, advance: Advance, abandoned: threading.Event
    ) -> list[Outcome]:
        began = saved = time.perf_counter()
        hyper = self._stack([self._hyper(candidate) for candidate in self.candidates])
        records = [Record(one.learning_rate) for one in self.candidates]
        state, done = None, 0
        if earlier := place.get():
            weights, moments = earlier["state"]
            state, done = State(weights, Moments(*moments)), earlier["epochs"]
            records = [*map(Record.restore, earlier["records"])]
        stages = enumerate(self.task.stages)
        epochs = ((number, epoch) for number, stage in stages for epoch in range(stage.epochs))
        for overall, (number, epoch) in enumerate(epochs):
            if abandoned.is_set():
                raise CancelledError
            if overall >= done and epoch == 0:
                state = self._begin(number, hyper, records, state)
            if overall >= done and not all(record.stopped for record in records):
                assert state is not None
                rates = self._stack([np.float32(record.learning_rate) for record in records])
                state, tallies = self._descend(hyper._replace(learning_rate=rates), state, overall)
                self._review(number, epoch, records, hyper, state, tallies)
                if place.is_written and time.perf_counter() - saved >= journal.SECONDS:
                    plain = {"state": jax.device_get(state), "records": [*map(vars, records)]}
                    place.put(plain | {"epochs": overall + 1})
                    saved = time.perf_counter()
            advance(len(records))
        seconds = (time.perf_counter() - began) / len(records)
        return [
            Outcome(
                record.best,
                record.status,
                tuple(record.history),
                seconds,
                record.weights and self.family.crop(record.weights, self._widths(candidate)),
            )
            for record, candidate in zip(records, self.candidates, strict=True)
        ]

    def _begin(self, number: int, hyper: Hyper, records: Sequence[Record], state: Any) -> State:
        stage = self.task.stages[number]
        for record in records:
            record.begin(stage)
        if number:
            best = self._stack([record.weights or _lane(state, 0) for record in records])
            return step.restart(self.family, self.bucket.devices, stage.frozen, best)
        widths = self._stack([np.array(self._widths(one), np.int32) for one in self.candidates])
        static = self.family, self.bucket.widths, self.bucket.devices, stage.frozen
        return step.start(*static, self.course.key, self.course.inherited, hyper.settings, widths)

    def _descend(self, hyper: Hyper, state: State, epoch: int) -> tuple[State, list[Tally]]:
        """Queue an epoch's steps. In lockstep, the smallest batch may take several calls."""
        feed, bucket, tallies = self.course.training, self.bucket, list[Tally]()
        steps = feed.passes(bucket.rows) if bucket.lockstep else None
        if self.family.network.foreign and len(self.family.shape) > 1 and hardware.on_cpu():
            steps = 1  # Inside a loop, the gradient of XLA's own convolution is fifty times slower.
        for block in feed.blocks(self.course.epoch(epoch), bucket.devices):
            jax.block_until_ready(tallies[:-1])  # Stay one block ahead of the device, and no more.
            first, last = block.batches(hyper.batch_size)
            for offset in range(0, (last - first).max(), steps) if steps else [0]:
                static = self.family, bucket, steps
                state, tally = step.train(
                    *static, self.course.preparation, block, offset, hyper, state
                )
                tallies.append(tally)
        return state, tallies

    def _review(
        self,
        number: int,
        epoch: int,
        records: Sequence[Record],
        hyper: Hyper,
        state: State,
        tallies: Iterable[Tally],
    ) -> None:
        """Validate if this epoch calls for it, and let each record decide what comes next."""
        stage, (_, keeps, bar) = self.task.stages[number], self.task
        if not (keeps or epoch in bar or epoch == stage.epochs - 1):
            return
        means = np.hstack([_mean(tallies, self.course.training), self._validate(hyper, state)])
        for lane, record in enumerate(records):
            if record.stopped:
                continue
            measured = Measured(number, record.learning_rate, *means[lane].tolist())
            if not keeps:
                record.audit(measured, bar.get(epoch, math.inf))
            elif record.add(measured, stage):
                record.weights = _lane(state, lane)

    def _validate(self, hyper: Hyper, state: State) -> np.ndarray:
        feed, bucket = self.course.validation, self.bucket
        rows = bucket.rows if bucket.accumulates or bucket.lockstep else self.course.most_rows
        passes = feed.passes(rows) if bucket.lockstep else None
        static = self.family, bucket.widths, rows, passes, bucket.devices, bucket.form
        tallies = (
            step.validate(*static, self.course.preparation, block, hyper.settings, state.weights)
            for block in feed.blocks(feed.in_order, bucket.devices)
        )
        return _mean(tallies, feed)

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


def _lane(state: State, lane: int) -> Weights:
    """Copy one candidate's weights to the host."""
    return {path: np.array(np.asarray(array)[lane]) for path, array in state.weights.items()}


def _mean(tallies: Iterable[Tally], feed: Feed) -> np.ndarray:
    return np.sum([np.asarray(tally) for tally in tallies], axis=0) / len(feed.examples.labels)
