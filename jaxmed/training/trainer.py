"""The population trainer."""

import functools
import math
import operator
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from jaxmed import hardware
from jaxmed.data import Augmentation
from jaxmed.errors import JaxmedError
from jaxmed.models import Network, Weights
from jaxmed.progress import Advance, ignore
from jaxmed.training import step
from jaxmed.training.candidate import Candidate, Outcome
from jaxmed.training.family import Family
from jaxmed.training.feed import Examples, Feed, draw_epoch
from jaxmed.training.preparation import Preparation
from jaxmed.training.schedules import Schedule, find_schedule
from jaxmed.training.stages import Measured, Record, Stage
from jaxmed.training.step import Bucket, Hyper, State, Tally


class _Job(NamedTuple):
    """One call of ``score`` or ``fit``. Only ``fit`` validates every epoch and keeps weights."""

    stages: Sequence[Stage]
    keeps: bool
    advance: Advance
    abandoned: threading.Event


class _Chunk(NamedTuple):
    """The ``positions`` in a population that one program trains, filled up to its ``lanes``."""

    family: Family
    bucket: Bucket
    lanes: int
    positions: list[int]


class Trainer:
    """Trains populations of one network on one split.

    Each candidate ends as it would have alone, as an ordinary network built with
    ``nnx.Rngs(key)``. All start from that key and see the same draws, so that differences in
    fitness come from the hyperparameters.

    Args:
        largest: The greatest widths and batch size to come. The size buckets follow from it.
        inherited: Weights to start from in place of drawn ones. No width may change their shape.
        augmentation: Applied on the device to each training draw. The inputs must be images.
        schedule: ``"threaded"``, ``"vmapped"`` or a ``Schedule``. By default, the device's.
        room: Examples that take more bytes than this are streamed instead of kept on the device.
    """

    def __init__(
        self,
        network: Network,
        training: Examples,
        validation: Examples,
        classes: int,
        largest: Candidate,
        *,
        key: PRNGKeyArray,
        inherited: Weights | None = None,
        augmentation: Augmentation | None = None,
        schedule: str | Schedule | None = None,
        room: int | None = None,
    ) -> None:
        room = hardware.example_bytes() if room is None else room
        prepare = Preparation.fit if network.standardised else Preparation.raw
        self.preparation = prepare(training.inputs, augmentation)
        self.shape = training.inputs.shape[2:]
        self._family = functools.partial(Family.of, network, self.shape, classes)
        self._largest, self._key, self._schedule = largest, key, find_schedule(schedule)
        self._inherited = inherited or {}
        self._training = Feed(training, room, largest.batch_size)
        self._validation = Feed(validation, room, 1)
        self._epoch = functools.lru_cache(32)(functools.partial(draw_epoch, training, key))
        self._lanes: dict[tuple[Family, Bucket, bool], int] = {}

    def score(
        self, candidates: Sequence[Candidate], stage: Stage, advance: Advance = ignore
    ) -> list[Outcome]:
        """Train for all of a stage's epochs, then measure. ``advance`` counts single epochs."""
        return self._run(candidates, _Job([stage], False, advance, threading.Event()))

    def fit(
        self, candidates: Sequence[Candidate], stages: Sequence[Stage], advance: Advance = ignore
    ) -> list[Outcome]:
        """Go through the stages, and keep each candidate's weights at its best epoch of all."""
        return self._run(candidates, _Job(stages, True, advance, threading.Event()))

    def _run(self, candidates: Sequence[Candidate], job: _Job) -> list[Outcome]:
        chunks = self._plan(candidates, job)
        workers = min((self._schedule.workers(c.family, c.bucket) for c in chunks), default=1)

        def train(chunk: _Chunk) -> list[Outcome]:
            return self._train(chunk, [candidates[i] for i in chunk.positions], job)

        outcomes: dict[int, Outcome] = {}
        try:
            for chunk, results in zip(
                chunks, hardware.thread_map(train, chunks, workers), strict=True
            ):
                outcomes.update(zip(chunk.positions, results, strict=True))
        finally:
            job.abandoned.set()
        return [outcomes[position] for position in range(len(candidates))]

    def _plan(self, candidates: Sequence[Candidate], job: _Job) -> list[_Chunk]:
        """Cut the population into chunks, the slowest first.

        A bucket keeps the number of lanes that it was first given, so it never compiles again.
        """
        members = defaultdict(list)
        for position, candidate in enumerate(candidates):
            family = self._family(candidate.network)
            sizes = ((c.batch_size, *family.widths(c.network)) for c in (candidate, self._largest))
            if any(map(operator.gt, *sizes)):
                raise JaxmedError(f"{candidate} is larger than the trainer's largest candidate")
            members[family, self._schedule.bucket(family, self._largest, candidate)].append(
                position
            )
        chunks = []
        for (family, bucket), positions in members.items():
            calls = math.ceil(len(positions) / self._schedule.lanes(family, bucket))
            wanted = math.ceil(len(positions) / calls)
            lanes = self._lanes.setdefault((family, bucket, job.keeps), wanted)
            for first in range(0, len(positions), lanes):
                chunks.append(_Chunk(family, bucket, lanes, positions[first : first + lanes]))
        return sorted(
            chunks, key=lambda c: -c.family.size(c.bucket.widths) * (1 + 32 / c.bucket.rows)
        )

    def _train(self, chunk: _Chunk, candidates: list[Candidate], job: _Job) -> list[Outcome]:
        began, (family, bucket, lanes, _) = time.perf_counter(), chunk

        def stack(values: list[Any]) -> Any:
            filled = values + values[-1:] * (lanes - len(values))
            return jax.tree.map(lambda *leaves: np.stack(leaves), *filled)

        widths = [family.widths(candidate.network) for candidate in candidates]
        hyper = stack([_hyper(family, bucket, candidate) for candidate in candidates])
        records = [Record(candidate.learning_rate) for candidate in candidates]
        true_widths = stack([np.array(own, np.int32) for own in widths])
        first = job.stages[0].frozen
        state = step.start(family, bucket.widths, first, self._key, self._inherited, true_widths)
        for number, stage in enumerate(job.stages):
            if number:
                best = [record.weights or _lane(state, 0) for record in records]
                state = step.restart(family, stage.frozen, stack(best))
            for record in records:
                record.begin(stage)
            earlier = sum(one.epochs for one in job.stages[:number])
            for epoch in range(stage.epochs):
                running = [lane for lane, record in enumerate(records) if not record.stopped]
                if not running or job.abandoned.is_set():
                    break
                rates = stack([np.float32(record.learning_rate) for record in records])
                hyper = hyper._replace(learning_rate=rates)
                state, tallies = self._train_epoch(chunk, hyper, state, earlier + epoch)
                if job.keeps or epoch == stage.epochs - 1:
                    means = np.hstack(
                        [_mean(tallies, self._training), self._validate(chunk, hyper, state)]
                    )
                    for lane in running:
                        measured = Measured(
                            number, records[lane].learning_rate, *means[lane].tolist()
                        )
                        if records[lane].add(measured) and job.keeps:
                            records[lane].weights = _lane(state, lane)
                job.advance(len(running))
        seconds = (time.perf_counter() - began) / len(candidates)
        return [
            Outcome(
                record.best,
                "ok" if math.isfinite(record.best) else "diverged",
                tuple(record.history),
                seconds,
                record.weights and family.crop(record.weights, own),
            )
            for record, own in zip(records, widths, strict=True)
        ]

    def _train_epoch(
        self, chunk: _Chunk, hyper: Hyper, state: State, number: int
    ) -> tuple[State, list[Tally]]:
        tallies = []
        for block in self._training.blocks(self._epoch(number)):
            jax.block_until_ready(state)  # Or the host would queue every block at once.
            state, tally = step.train(
                chunk.family, chunk.bucket, self.preparation, block, hyper, state
            )
            tallies.append(tally)
        return state, tallies

    def _validate(self, chunk: _Chunk, hyper: Hyper, state: State) -> np.ndarray:
        family, bucket, feed = chunk.family, chunk.bucket, self._validation
        rows = bucket.rows if bucket.accumulates else min(self._largest.batch_size, 32)
        measure = functools.partial(step.validate, family, bucket.widths, rows, self.preparation)
        blocks = feed.blocks(feed.in_order)
        return _mean((measure(block, hyper.settings, state.weights) for block in blocks), feed)


def fit_each(
    trainers: Sequence[Trainer],
    candidate: Candidate,
    stages: Sequence[Stage],
    advance: Advance = ignore,
) -> list[Outcome]:
    """Fit one candidate with each trainer, as many at a time as their schedule runs."""
    job = _Job(stages, True, advance, threading.Event())
    chunks = [trainer._plan([candidate], job)[0] for trainer in trainers]
    workers = trainers[0]._schedule.workers(chunks[0].family, chunks[0].bucket)

    def train(fold: int) -> Outcome:
        return trainers[fold]._train(chunks[fold], [candidate], job)[0]

    try:
        return [*hardware.thread_map(train, range(len(trainers)), workers)]
    finally:
        job.abandoned.set()


def _hyper(family: Family, bucket: Bucket, candidate: Candidate) -> Hyper:
    return Hyper(
        learning_rate=np.float32(candidate.learning_rate),
        momentum=np.float32(candidate.momentum),
        l2=np.float32(candidate.l2),
        optimizer=np.int32(bucket.optimizers.index(candidate.optimizer)),
        batch_size=np.int32(candidate.batch_size),
        settings=family.settings(candidate.network),
    )


def _lane(state: State, lane: int) -> Weights:
    """Copy one candidate's weights to the host."""
    return {path: np.array(np.asarray(array)[lane]) for path, array in state.weights.items()}


def _mean(tallies: Iterable[Tally], feed: Feed) -> np.ndarray:
    return np.sum([np.asarray(tally) for tally in tallies], axis=0) / len(feed.examples.labels)
