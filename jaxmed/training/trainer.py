"""The population trainer."""

import functools
import operator
import threading
from collections import Counter, defaultdict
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
from jaxmed.training.chunk import Chunk, Ending, Setup, Task
from jaxmed.training.family import Family, Sizes
from jaxmed.training.feed import Examples, Feed, draw_epoch
from jaxmed.training.memory import upper_bound
from jaxmed.training.objectives import Objective, default_objective
from jaxmed.training.placements import Layout, Placement, find_placement, is_mixed
from jaxmed.training.preparation import Preparation
from jaxmed.training.stages import Stage
from jaxmed.training.state import TrainState
from jaxmed.training.step import Bucket

Entry = tuple["Trainer", TrainState]


class _Part(NamedTuple):
    chunk: Chunk
    positions: list[int]
    place: Journal
    placement: Placement


class Trainer:
    """Trains populations of one network on one split.

    Each candidate ends as it would have alone, as an ordinary network built with
    ``nnx.Rngs(key)``. All start from that key and see the same draws, so that differences in
    fitness come from the hyperparameters.

    >>> import jax
    >>> import numpy as np
    >>> from jaxmed.models import NETWORKS
    >>> inputs = np.random.default_rng(0).normal(size=(96, 1, 4)).astype("float32")
    >>> labels = (inputs[:, 0, 0] > 0).astype(int)
    >>> sets = Examples(inputs[:64], labels[:64]), Examples(inputs[64:], labels[64:])
    >>> slow, fast = (Candidate(rate, network={"units": 8}) for rate in (1e-4, 3e-2))
    >>> trainer = Trainer(NETWORKS["dense-head"], *sets, 2, largest=fast, key=jax.random.key(0))
    >>> first, second = trainer.score([slow, fast], Stage(10))
    >>> second.fitness < first.fitness
    True

    The same training, in two parts:

    >>> states = trainer.advance(trainer.start([fast]), Stage(4))
    >>> trainer.advance(states, Stage(10))[0].outcome.fitness == second.fitness
    True

    Args:
        network: The architecture, such as one of ``jaxmed.models.NETWORKS``.
        training: The examples that the candidates learn from.
        validation: The examples on which their fitness is measured.
        classes: The number of the network's outputs.
        largest: A candidate with the greatest widths and batch size to come. The sizes that
            programs are compiled for follow from it.
        key: Decides the first weights, the order of the examples, augmentation and dropout.
        objective: The loss and the metric. By default the cross-entropy, or for an autoencoder
            the squared error.
        inherited: Weights to start from in place of drawn ones. No width may change their shape.
        augmentation: Applied on the device to each training draw. The inputs must be images.
        schedule: ``"threaded"``, ``"vmapped"`` or a ``Placement``. By default, the faster one
            on this device.
        precision: ``"float32"``, or ``"mixed"`` for passes in bfloat16 over float32 weights.
            By default, mixed on an accelerator with bfloat16. Validation is always in float32.
        journal: Where results and unfinished trainings are kept. It is this trainer's alone.
        resident_bytes: A set of inputs larger than this is streamed, not kept on the device.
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
        objective: Objective | None = None,
        inherited: Weights | None = None,
        augmentation: Augmentation | None = None,
        schedule: str | Placement | None = None,
        precision: str | None = None,
        journal: Journal | None = None,
        resident_bytes: int | None = None,
    ) -> None:
        resident_bytes = hardware.example_bytes() if resident_bytes is None else resident_bytes
        prepare = Preparation.fit if network.standardised else Preparation.raw
        self.preparation = prepare(training.inputs, augmentation)
        self.shape = training.inputs.shape[2:]
        self.objective = objective or default_objective(network)
        self.placement, self.journal = find_placement(schedule), journal or Journal()
        self._family = functools.partial(Family.of, network, self.shape, classes)
        self._largest, self._mixed = largest, is_mixed(precision)
        self._setup = Setup(
            key,
            inherited or {},
            self.preparation,
            Feed(training, resident_bytes, largest.batch_size),
            Feed(validation, resident_bytes, 1),
            functools.lru_cache(32)(functools.partial(draw_epoch, training, key)),
            min(largest.batch_size, 32),
        )
        self._layouts: dict[tuple[Family, Sizes], Layout] = {}
        self._lanes: dict[tuple[Family, Bucket], int] = {}

    def start(self, candidates: Sequence[Candidate]) -> list[TrainState]:
        """Return each candidate's state before its first epoch. This computes nothing."""
        return [*map(TrainState, candidates)]

    def advance(
        self, states: Sequence[TrainState], stage: Stage, advance: Advance = ignore
    ) -> list[TrainState]:
        """Train each state until it has had ``stage.epochs`` in all, and then validate it.

        Each outcome is the one that ``score`` gives for this stage, whichever populations the
        state has been in. The states that are given stay as they are.
        """
        for state in states:
            state.check_continues(stage)
        results = _run([(self, one) for one in states], Task([stage], keeps_state=True), advance)
        return [
            TrainState(state.candidate, outcome, stage if arrays else None, arrays)
            for state, (outcome, arrays) in zip(states, results, strict=True)
        ]

    def score(
        self,
        candidates: Sequence[Candidate],
        stage: Stage,
        advance: Advance = ignore,
        thresholds: Mapping[int, float] | None = None,
    ) -> list[Outcome]:
        """Train for all of a stage's epochs, and return how each candidate did at the last.

        No weights are kept. The processes of a distributed job divide the candidates among them.

        Args:
            advance: Is told of progress, in epochs of one candidate.
            thresholds: For some epochs, counted from 0, the validation loss above which a
                candidate stops there.
        """
        task = Task([stage], thresholds=thresholds or {})
        return _outcomes([(self, one) for one in self.start(candidates)], task, advance)

    def fit(
        self, candidates: Sequence[Candidate], stages: Sequence[Stage], advance: Advance = ignore
    ) -> list[Outcome]:
        """Go through the stages, and keep each candidate's weights at its best epoch of all."""
        task = Task(stages, keeps_best=True)
        return _outcomes([(self, one) for one in self.start(candidates)], task, advance)

    def plan(self, states: Sequence[TrainState], task: Task) -> list[tuple[Chunk, list[int]]]:
        """Cut a population into chunks, each with its positions among the ``states``.

        A search keeps the buckets and lanes that it was first given, so it never compiles again.
        """
        lasting = not task.keeps_best
        layouts, lanes_of = (self._layouts, self._lanes) if lasting else ({}, {})
        kinds, groups, chunks = defaultdict(list), defaultdict(list), []
        for position, state in enumerate(states):
            kinds[self._kind(state.candidate)].append(position)
        counts: Counter[tuple[Family, Bucket]] = Counter()
        for kind, positions in kinds.items():
            population = [states[position].candidate for position in positions]
            if kind not in layouts:
                layouts[kind] = self.placement.layout(*kind, population, lasting)
            for position, bucket in zip(positions, map(layouts[kind], population), strict=True):
                program = kind[0], bucket._replace(mixed=self._mixed, objective=self.objective)
                groups[program, states[position].epochs].append(position)
                counts[program] += 1
        for (program, _), positions in groups.items():
            if program not in lanes_of:
                lanes_of[program] = self.placement.lanes(*program, counts, lasting)
            lanes = lanes_of[program]
            for own in (positions[i : i + lanes] for i in range(0, len(positions), lanes)):
                together = [states[position] for position in own]
                chunks.append((Chunk(self._setup, task, *program, lanes, together), own))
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
    """Fit one candidate with each trainer, as many at a time as their placement runs."""
    entries = [(trainer, TrainState(candidate)) for trainer in trainers]
    return _outcomes(entries, Task(stages, keeps_best=True), advance)


def _outcomes(entries: Sequence[Entry], task: Task, advance: Advance) -> list[Outcome]:
    return [outcome for outcome, _ in _run(entries, task, advance)]


def _run(entries: Sequence[Entry], task: Task, advance: Advance) -> list[Ending]:
    """Look the outcomes up in the journal, or else train.

    Every process fits for itself, so that none waits through a long training.
    """
    if not entries:
        return []
    is_shared = not task.keeps_best
    share = hosts.share(entries) if is_shared else entries
    work = _plan(share, task)  # Also when resuming, so that the same layouts last.
    place = entries[0][0].journal.under([state.candidate for _, state in entries], task)
    if (earlier := place.get()) is not None:
        advance(_epochs_left(entries, task))
        return [(Outcome.restore(plain), None) for plain in earlier]
    advance(_epochs_left(entries, task) - _epochs_left(share, task))
    train = functools.partial(_train, work, advance)
    results = hosts.join_shares(train) if is_shared else train()
    keep = functools.partial(place.put, [vars(outcome) for outcome, _ in results])
    hosts.from_lead(keep) if is_shared else keep()  # If the lead fails, no other is left waiting.
    for part in work:
        part.place.put(None)
    return results


def _epochs_left(entries: Sequence[Entry], task: Task) -> int:
    return sum(sum(stage.epochs for stage in task.stages) - state.epochs for _, state in entries)


def _plan(entries: Sequence[Entry], task: Task) -> list[_Part]:
    """Return every trainer's chunks, the slowest first."""
    work = []
    for trainer in dict.fromkeys(trainer for trainer, _ in entries):
        own = [position for position, entry in enumerate(entries) if entry[0] is trainer]
        for chunk, positions in trainer.plan([entries[position][1] for position in own], task):
            place = trainer.journal.under(chunk.candidates, task, chunk.bucket, chunk.lanes)
            work.append(_Part(chunk, [own[at] for at in positions], place, trainer.placement))

    def cost(part: _Part) -> float:
        bucket = part.chunk.bucket
        return part.chunk.family.size(bucket.widths) * (1 + 32 / bucket.rows)

    return sorted(work, key=cost, reverse=True)


def _count_workers(work: Sequence[_Part]) -> int:
    """Run a chunk on each core, or as many as would fit if all were like the largest."""
    if (wanted := min(len(work), hardware.cores())) <= 1:
        return 1
    chunk, *_, placement = max(
        work, key=lambda part: part.chunk.lanes * upper_bound(part.chunk.family, part.chunk.bucket)
    )
    return placement.workers(chunk.family, chunk.bucket, chunk.lanes, wanted)


def _train(work: Sequence[_Part], advance: Advance) -> list[Ending]:
    abandoned, results = threading.Event(), dict[int, Ending]()
    workers = _count_workers(work)
    try:
        by_chunk = hardware.thread_map(
            lambda part: part.chunk.train(part.place, advance, abandoned), work, workers
        )
        for part, own in zip(work, by_chunk, strict=True):
            results.update(zip(part.positions, own, strict=True))
    finally:
        abandoned.set()
    return [results[position] for position in sorted(results)]
