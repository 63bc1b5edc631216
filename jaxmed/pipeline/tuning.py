"""From a recipe's member to its trained model: encode, search, and train the winner."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from jaxmed.data import Dataset, Split
from jaxmed.errors import JaxmedError
from jaxmed.models import NETWORKS, load_trunk
from jaxmed.pipeline.model import Blueprint, Model
from jaxmed.progress import SILENT, Progress
from jaxmed.recipes import Member
from jaxmed.search import Trial, best_trial, run_search
from jaxmed.training import PLAIN, Candidate, Encoder, Examples, Outcome, Trainer, Views


class Tuned(NamedTuple):
    """``losses`` are the winner's validation losses, by epoch."""

    model: Model
    trials: list[Trial]
    losses: Sequence[float]


def make_encoder(member: Member, weights: str | Path | None = None) -> Encoder:
    return Encoder(load_trunk(member.trunk, weights) if member.trunk else None, member.image_size)


def encode_examples(
    encoder: Encoder,
    dataset: Dataset,
    rows: np.ndarray,
    views: Views,
    progress: Progress,
    stage: str,
) -> Examples:
    paths = [dataset.records[row].path for row in rows]
    digests = [dataset.digests[row] for row in rows]
    return Examples(encoder.cached(paths, digests, views, progress, stage), dataset.labels[rows])


def make_trainer(
    member: Member,
    encoder: Encoder,
    dataset: Dataset,
    split: Split,
    key: PRNGKeyArray,
    schedule: str | None = None,
    progress: Progress = SILENT,
) -> Trainer:
    """Encode the training and validation images, and set up the trainer of a member on them."""
    views = Views(member.views, member.augmentation) if member.trunk and member.views else PLAIN
    stage = f"{member.name}: encoding {{}} images".format
    network = NETWORKS[member.network]
    sizes = [name for name in member.space if name in (*network.widths, "batch_size")]
    return Trainer(
        network,
        encode_examples(encoder, dataset, split.train, views, progress, stage("training")),
        encode_examples(encoder, dataset, split.validation, PLAIN, progress, stage("validation")),
        len(dataset.classes),
        largest=Candidate.of({name: member.space[name].high for name in sizes}),
        key=key,
        augmentation=None if member.trunk else member.augmentation,
        schedule=schedule,
    )


def search_member(
    member: Member, trainer: Trainer, key: PRNGKeyArray, progress: Progress = SILENT
) -> list[Trial]:
    work = member.search.population * member.search.generations * member.search_epochs
    with progress.stage(f"{member.name}: searching", work) as advance:

        def score(generation: list[dict[str, Any]]) -> list[Outcome]:
            advance((member.search.population - len(generation)) * member.search_epochs)
            return trainer.score([*map(Candidate.of, generation)], member.search_epochs, advance)

        return run_search(member.space, score, member.search, key)


def tune_member(
    member: Member,
    encoder: Encoder,
    dataset: Dataset,
    split: Split,
    key: PRNGKeyArray,
    schedule: str | None,
    progress: Progress,
) -> Tuned:
    """Nothing here reads ``split.test``."""
    training_key, search_key = jax.random.split(key)
    trainer = make_trainer(member, encoder, dataset, split, training_key, schedule, progress)
    trials = search_member(member, trainer, search_key, progress)
    winner = best_trial(trials).values
    with progress.stage(f"{member.name}: training the winner", member.epochs) as advance:
        (final,) = trainer.fit([Candidate.of(winner)], member.epochs, member.patience, advance)
    if final.weights is None:
        raise JaxmedError(f"the best candidate for {member.name} diverged")
    progress.note(
        f"{member.name}: validation loss {final.fitness:.3f}, best of {len(trials)} candidates"
    )
    blueprint = Blueprint(
        member.trunk, member.network, member.image_size, trainer.shape, len(dataset.classes), winner
    )
    return Tuned(
        Model(blueprint, encoder, trainer.preparation, final.weights), trials, final.losses
    )
