"""The population trainer."""

import functools
import math
import operator
import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from jaxtyping import PRNGKeyArray

from jaxmed import hardware, hosts
from jaxmed.data import Augmentation
from jaxmed.errors import JaxmedError
from jaxmed.models import Network, Weights
from jaxmed.progress import Advance, ignore
from jaxmed.storage.journal import Journal
from jaxmed.training.candidate import Candidate, Outcome
from jaxmed.training.chunk import Chunk, Course, Task
from jaxmed.training.family import Family, Sizes
from jaxmed.training.feed import Examples, Feed, draw_epoch
from jaxmed.training.memory import upper_bound
from jaxmed.training.preparation import Preparation
from jaxmed.training.schedules import Layout, Schedule, find_schedule, is_mixed
from jaxmed.training.stages import Stage
from jaxmed.training.step import Bucket

Entry = tuple["Trainer", Candidate]


class _Part(NamedTuple):
    chunk: Chunk
    positions: list[int]
    place: Journal
    schedule: Schedule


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
        precision: ``"float32"``, or ``"mixed"`` for passes in bfloat16 over float32 weights.
            By default, mixed on an accelerator with bfloat16. Validation is always in float32.
        journal: Where results and unfinished trainings are kept. It is this trainer's alone.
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
        precision: str | None = None,
        journal: Journal | None = None,
        room: int | None = None,
    ) -> None:
        room = hardware.example_bytes() if room is None else room
        prepare = Preparation.fit if network.standardised else Preparation.raw
        self.preparation = prepare(training.inputs, augmentation)
        self.shape = training.inputs.shape[2:]
        self.schedule, self.journal = find_schedule(schedule), journal or Journal()
        self._family = functools.partial(Family.of, network, self.shape, classes)
        self._largest, self._mixed = largest, is_mixed(precision)
        self._course = Course(
            key,
            inherited or {},
            self.preparation,
            Feed(training, room, largest.batch_size),
            Feed(validation, room, 1),
            functools.lru_cache(32)(functools.partial(draw_epoch, training, key)),
            min(largest.batch_size, 32),
        )
        self._layouts: dict[tuple[Family, Sizes], Layout] = {}
        self._lanes: dict[tuple[Family, Bucket], int] = {}

    def score(
        self,
        candidates: Sequence[Candidate],
        stage: Stage,
        advance: Advance = ignore,
        bar: Mapping[int, float] | None = None,
    ) -> list[Outcome]:
        """Train for all of a stage's epochs, then measure. ``advance`` counts single epochs.

        A candidate stops early if its validation loss is above ``bar[epoch]``. The processes of a
        distributed job divide the candidates among them.
        """
        return _run([(self, one) for one in candidates], Task([stage], False, bar or {}), advance)

    def fit(
        self, candidates: Sequence[Candidate], stages: Sequence[Stage], advance: Advance = ignore
    ) -> list[Outcome]:
        """Go through the stages, and keep each candidate's weights at its best epoch of all."""
        return _run([(self, one) for one in candidates], Task(stages, True, {}), advance)

    def plan(self, candidates: Sequence[Candidate], task: Task) -> list[tuple[Chunk, list[int]]]:
        """Cut a population into chunks, each with its candidates' positions.

        A search keeps the buckets and lanes that it was first given, so it never compiles again.
        """
        layouts, lanes_of = ({}, {}) if task.keeps else (self._layouts, self._lanes)
        kin, buckets, chunks = defaultdict(list), defaultdict(list), []
        for position, candidate in enumerate(candidates):
            kin[self._kind(candidate)].append(position)
        for kind, positions in kin.items():
            if kind not in layouts:
                population = [candidates[position] for position in positions]
                layouts[kind] = self.schedule.layout(*kind, population, not task.keeps)
            for position in positions:
                bucket = layouts[kind](candidates[position])._replace(mixed=self._mixed)
                buckets[kind[0], bucket].append(position)
        for (family, bucket), positions in buckets.items():
            count = len(positions)
            if len(buckets) == len(kin) and not task.keeps:  # The search may come to favour it.
                count = max(count, math.ceil(len(candidates) / len(kin)))
            if (family, bucket) not in lanes_of:
                calls = math.ceil(count / self.schedule.lanes(family, bucket, count))
                each = math.ceil(count / (calls * bucket.devices))
                lanes_of[family, bucket] = each * bucket.devices
            lanes = lanes_of[family, bucket]
            for own in (positions[i : i + lanes] for i in range(0, len(positions), lanes)):
                together = [candidates[position] for position in own]
                chunks.append((Chunk(self._course, task, family, bucket, lanes, together), own))
        return chunks

    def _kind(self, candidate: Candidate) -> tuple[Family, Sizes]:
        """Return a candidate's family, and the most that it may be padded to."""
        family = self._family(candidate.network)
        own, largest = family.sizes(candidate), family.sizes(self._largest)
        if any(map(operator.gt, own, largest)):
            raise JaxmedError(f"{candidate} is larger than the trainer's largest candidate")
        return family, own if family.network.foreign else largest


def fit_each(
    trainers: Sequence[Trainer],
    candidate: Candidate,
    stages: Sequence[Stage],
    advance: Advance = ignore,
) -> list[Outcome]:
    """Fit one candidate with each trainer, as many at a time as their schedule runs."""
    return _run([(trainer, candidate) for trainer in trainers], Task(stages, True, {}), advance)


def _run(entries: Sequence[Entry], task: Task, advance: Advance) -> list[Outcome]:
    """Look the outcomes up in the journal, or else train.

    Every process fits for itself, so that none waits through a long training.
    """
    if not entries:
        return []
    share = entries if task.keeps else hosts.share(entries)
    work = _plan(share, task)  # Also when resuming, so that the same layouts last.
    place = entries[0][0].journal.under([candidate for _, candidate in entries], task)
    epochs = sum(stage.epochs for stage in task.stages)
    if (earlier := place.get()) is not None:
        advance(epochs * len(entries))
        return [*map(Outcome.restore, earlier)]
    advance(epochs * (len(entries) - len(share)))
    train = functools.partial(_train, work, advance)
    outcomes = train() if task.keeps else hosts.join_shares(train)
    keep = functools.partial(place.put, [*map(vars, outcomes)])
    keep() if task.keeps else hosts.from_lead(keep)  # If the lead fails, no other is left waiting.
    for part in work:
        part.place.put(None)
    return outcomes


def _plan(entries: Sequence[Entry], task: Task) -> list[_Part]:
    """Return every trainer's chunks, the slowest first."""
    work = []
    for trainer in dict.fromkeys(trainer for trainer, _ in entries):
        own = [position for position, entry in enumerate(entries) if entry[0] is trainer]
        for chunk, positions in trainer.plan([entries[position][1] for position in own], task):
            place = trainer.journal.under(chunk.candidates, task, chunk.bucket, chunk.lanes)
            work.append(_Part(chunk, [own[at] for at in positions], place, trainer.schedule))

    def cost(part: _Part) -> float:
        bucket = part.chunk.bucket
        return part.chunk.family.size(bucket.widths) * (1 + 32 / bucket.rows)

    return sorted(work, key=cost, reverse=True)


def _count_workers(work: Sequence[_Part]) -> int:
    """Run a chunk on each core, or as many as would fit if all were like the largest."""
    if (wanted := min(len(work), hardware.cores())) <= 1:
        return 1
    chunk, *_, schedule = max(
        work, key=lambda part: part.chunk.lanes * upper_bound(part.chunk.family, part.chunk.bucket)
    )
    return schedule.workers(chunk.family, chunk.bucket, chunk.lanes, wanted)


def _train(work: Sequence[_Part], advance: Advance) -> list[Outcome]:
    abandoned, outcomes = threading.Event(), dict[int, Outcome]()
    workers = _count_workers(work)
    try:
        results = hardware.thread_map(
            lambda part: part.chunk.train(part.place, advance, abandoned), work, workers
        )
        for part, own in zip(work, results, strict=True):
            outcomes.update(zip(part.positions, own, strict=True))
    finally:
        abandoned.set()
    return [outcomes[position] for position in sorted(outcomes)]
