"""The population trainer."""

import functools
import math
import operator
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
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
from jaxmed.training.step import Bucket, Hyper


class _Job(NamedTuple):
    """One call of ``score`` or ``fit``. Only ``fit`` has a patience."""

    epochs: int
    patience: int | None
    advance: Advance
    abandoned: threading.Event


class Trainer:
    """Trains populations of one network on one split.

    Each candidate ends as it would have alone, as an ordinary network built with
    ``nnx.Rngs(key)``. All start from that key and see the same draws, so that differences in
    fitness come from the hyperparameters.

    Args:
        largest: The greatest widths and batch size to come. The size buckets follow from it.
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
        augmentation: Augmentation | None = None,
        schedule: str | Schedule | None = None,
        room: int | None = None,
    ) -> None:
        room = hardware.device_bytes() // 8 if room is None else room
        self.preparation = Preparation.fit(training.inputs, augmentation)
        self.shape = training.inputs.shape[2:]
        self._family = Family(network, self.shape, classes)
        self._largest, self._key, self._schedule = largest, key, find_schedule(schedule)
        self._training = Feed(training, room, largest.batch_size)
        self._validation = Feed(validation, room, 1)
        self._epoch = functools.lru_cache(32)(functools.partial(draw_epoch, training, key))
        self._lanes: dict[tuple[Bucket, bool], int] = {}

    def score(
        self, candidates: Sequence[Candidate], epochs: int, advance: Advance = ignore
    ) -> list[Outcome]:
        """Train for ``epochs``, then measure. ``advance`` counts epochs of one candidate."""
        return self._run(candidates, _Job(epochs, None, advance, threading.Event()))

    def fit(
        self, candidates: Sequence[Candidate], epochs: int, patience: int, advance: Advance = ignore
    ) -> list[Outcome]:
        """Train until ``patience`` epochs bring nothing, and keep each one's best weights."""
        return self._run(candidates, _Job(epochs, patience, advance, threading.Event()))

    def _run(self, candidates: Sequence[Candidate], job: _Job) -> list[Outcome]:
        if job.epochs < 1:
            raise JaxmedError(f"training needs at least 1 epoch, not {job.epochs}")
        chunks = self._plan(candidates, job)

        def train(chunk: tuple[Bucket, int, list[int]]) -> list[Outcome]:
            bucket, lanes, positions = chunk
            return self._train(bucket, lanes, [candidates[i] for i in positions], job)

        outcomes: dict[int, Outcome] = {}
        try:
            trained = hardware.thread_map(train, chunks, self._schedule.workers())
            for (_, _, positions), results in zip(chunks, trained, strict=True):
                outcomes.update(zip(positions, results, strict=True))
        finally:
            job.abandoned.set()
        return [outcomes[position] for position in range(len(candidates))]

    def _plan(
        self, candidates: Sequence[Candidate], job: _Job
    ) -> list[tuple[Bucket, int, list[int]]]:
        """Cut the population into chunks, the slowest first.

        A bucket keeps the number of lanes that it was first given, so it never compiles again.
        """
        members = defaultdict(list)
        for position, candidate in enumerate(candidates):
            if any(map(operator.gt, self._sizes(candidate), self._sizes(self._largest))):
                raise JaxmedError(f"{candidate} is larger than the trainer's largest candidate")
            members[self._schedule.bucket(self._family, self._largest, candidate)].append(position)
        chunks = []
        for bucket, positions in members.items():
            calls = math.ceil(len(positions) / self._schedule.lanes(self._family, bucket))
            wanted = math.ceil(len(positions) / calls)
            lanes = self._lanes.setdefault((bucket, job.patience is None), wanted)
            chunks += [
                (bucket, lanes, positions[i : i + lanes]) for i in range(0, len(positions), lanes)
            ]
        return sorted(
            chunks, key=lambda chunk: -self._family.size(chunk[0].widths) * (1 + 32 / chunk[0].rows)
        )

    def _sizes(self, candidate: Candidate) -> tuple[int, ...]:
        return (candidate.batch_size, *self._family.widths(candidate.network))

    def _train(
        self, bucket: Bucket, lanes: int, candidates: list[Candidate], job: _Job
    ) -> list[Outcome]:
        began, family = time.perf_counter(), self._family
        filled = candidates + candidates[-1:] * (lanes - len(candidates))
        widths = [family.widths(candidate.network) for candidate in filled]
        hyper = jax.tree.map(
            lambda *leaves: np.stack(leaves), *(self._hyper(bucket, c) for c in filled)
        )
        state = step.start(family, bucket.widths, self._key, np.array(widths, np.int32))
        records = [_Record(job.patience) for _ in candidates]

        for epoch in range(job.epochs):
            running = [lane for lane, record in enumerate(records) if not record.stopped]
            if not running or job.abandoned.is_set():
                break
            for block in self._training.blocks(self._epoch(epoch)):
                jax.block_until_ready(state)  # Or the host would queue every block at once.
                state = step.train(family, bucket, self.preparation, block, hyper, state)
            if job.patience is not None or epoch == job.epochs - 1:
                losses = self._validate(bucket, hyper, state.weights)
                for lane in running:
                    if records[lane].add(float(losses[lane])) and job.patience is not None:
                        own = {
                            path: np.asarray(array)[lane] for path, array in state.weights.items()
                        }
                        records[lane].weights = family.crop(own, widths[lane])
            job.advance(len(running))
        seconds = (time.perf_counter() - began) / len(candidates)
        return [record.outcome(seconds) for record in records]

    def _hyper(self, bucket: Bucket, candidate: Candidate) -> Hyper:
        return Hyper(
            learning_rate=np.float32(candidate.learning_rate),
            momentum=np.float32(candidate.momentum),
            l2=np.float32(candidate.l2),
            optimizer=np.int32(bucket.optimizers.index(candidate.optimizer)),
            batch_size=np.int32(candidate.batch_size),
            settings=self._family.settings(candidate.network),
        )

    def _validate(self, bucket: Bucket, hyper: Hyper, weights: Weights) -> np.ndarray:
        rows = bucket.rows if bucket.accumulates else min(self._largest.batch_size, 32)
        measure = functools.partial(
            step.total_loss, self._family, bucket.widths, rows, self.preparation
        )
        totals: list[Any] = [
            np.asarray(measure(block, hyper.settings, weights))
            for block in self._validation.blocks(self._validation.in_order)
        ]
        return np.sum(totals, axis=0) / len(self._validation.examples.labels)


class _Record:
    """One candidate's validation losses, and its weights at the best of them."""

    def __init__(self, patience: int | None) -> None:
        self.patience = patience or math.inf
        self.losses: list[float] = []
        self.best, self.stale = math.inf, 0
        self.weights: Weights | None = None

    @property
    def stopped(self) -> bool:
        return self.stale >= self.patience or not all(map(math.isfinite, self.losses[-1:]))

    def add(self, loss: float) -> bool:
        """Record a loss, and say whether it is the best yet. NaN never is."""
        self.losses.append(loss)
        improved = loss < self.best
        self.best, self.stale = (loss, 0) if improved else (self.best, self.stale + 1)
        return improved

    def outcome(self, seconds: float) -> Outcome:
        status: Any = "ok" if math.isfinite(self.best) else "diverged"
        return Outcome(self.best, status, tuple(self.losses), seconds, self.weights)
