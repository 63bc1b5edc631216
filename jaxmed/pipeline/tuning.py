"""From a recipe's member to its trained model: encode, search, and train the winner."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from jaxmed.data import Dataset, Split
from jaxmed.errors import JaxmedError
from jaxmed.models import NETWORKS, Weights, load_trunk
from jaxmed.pipeline.channels import select_channels
from jaxmed.pipeline.model import Blueprint, Model
from jaxmed.progress import SILENT, Progress
from jaxmed.recipes import Autoencoder, Member
from jaxmed.search import Trial, best_trial, run_search
from jaxmed.training import PLAIN, Candidate, Encoder, Examples, Outcome, Stage, Trainer, Views


class Loaded(NamedTuple):
    """A member whose trunk is divided into an encoder and weights that its network starts from."""

    member: Member
    encoder: Encoder
    inherited: Weights

    @classmethod
    def of(cls, member: Member, weights: str | Path | None = None) -> "Loaded":
        trunk, inherited = None, Weights()
        if member.trunk:
            trunk, inherited = NETWORKS[member.network].divide(load_trunk(member.trunk, weights))
        return cls(member, Encoder(trunk, member.image_size, member.preprocessing), inherited)

    @property
    def views(self) -> Views:
        augmented = self.encoder.trunk is not None and self.member.views
        return Views(self.member.views, self.member.augmentation) if augmented else PLAIN


class Tuned(NamedTuple):
    """``curves`` says how the training went, in plain values for ``run.json``."""

    model: Model
    trials: list[Trial]
    curves: dict[str, Any]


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


@dataclass(frozen=True)
class Tuner:
    """One member's work on one split. Nothing here reads ``split.test``."""

    loaded: Loaded
    dataset: Dataset
    split: Split
    schedule: str | None = None
    progress: Progress = SILENT

    def tune(self, key: PRNGKeyArray) -> Tuned:
        member, encoder, inherited = self.loaded
        curves: dict[str, Any] = {}
        training_key, search_key = jax.random.split(key)
        if member.autoencoder is not None:
            inherited, found, curves = self._pretrain(
                member.autoencoder, jax.random.fold_in(key, 2)
            )
            member = replace(member, fixed={**member.fixed, **found})
        trainer = self.trainer(member.network, member.largest(), training_key, inherited)
        trials = self.search(member, trainer, search_key) if member.space else []
        winner = best_trial(trials).values if trials else {}
        final = self._fit(trainer, member.candidate(winner), member.stages, "training")
        among = f", best of {len(trials)} candidates" if trials else ""
        self.progress.note(f"{member.name}: validation loss {final.fitness:.3f}{among}")
        blueprint = Blueprint(
            member.trunk,
            member.network,
            member.image_size,
            trainer.shape,
            len(self.dataset.classes),
            {**member.fixed, **winner},
            member.preprocessing,
        )
        return Tuned(
            Model(blueprint, encoder, trainer.preparation, final.weights or {}),
            trials or [Trial(0, dict(member.fixed), final.fitness, final.status, final.seconds)],
            curves | {"history": _by_column(final, "accuracy")},
        )

    def trainer(
        self, network: str, largest: Candidate, key: PRNGKeyArray, inherited: Weights
    ) -> Trainer:
        member, encoder, _ = self.loaded
        return Trainer(
            NETWORKS[network],
            *self._examples,
            len(self.dataset.classes),
            largest,
            key=key,
            inherited=inherited,
            augmentation=member.augmentation if encoder.trunk is None else None,
            schedule=self.schedule,
        )

    @functools.cached_property
    def _examples(self) -> tuple[Examples, Examples]:
        def encode(part: str, rows: np.ndarray, views: Views) -> Examples:
            stage = f"{self.loaded.member.name}: encoding {part} images"
            return encode_examples(
                self.loaded.encoder, self.dataset, rows, views, self.progress, stage
            )

        training = encode("training", self.split.train, self.loaded.views)
        return training, encode("validation", self.split.validation, PLAIN)

    def search(self, member: Member, trainer: Trainer, key: PRNGKeyArray) -> list[Trial]:
        work = member.search.population * member.search.generations * member.search_epochs
        with self.progress.stage(f"{member.name}: searching", work) as advance:

            def score(generation: list[dict[str, Any]]) -> list[Outcome]:
                advance((member.search.population - len(generation)) * member.search_epochs)
                return trainer.score(
                    [*map(member.candidate, generation)], member.audition(), advance
                )

            return run_search(member.space, score, member.search, key)

    def _fit(
        self, trainer: Trainer, candidate: Candidate, stages: tuple[Stage, ...], doing: str
    ) -> Outcome:
        name = self.loaded.member.name
        with self.progress.stage(f"{name}: {doing}", sum(s.epochs for s in stages)) as advance:
            (outcome,) = trainer.fit([candidate], stages, advance)
        if outcome.status != "ok":
            raise JaxmedError(f"{name} diverged while {doing}")
        return outcome

    def _pretrain(
        self, autoencoder: Autoencoder, key: PRNGKeyArray
    ) -> tuple[Weights, dict[str, Any], dict[str, Any]]:
        """Return a trained U-Net's encoder, the hyperparameters that go with it, and its curves."""
        member, (training_key, search_key) = self.loaded.member, jax.random.split(key)
        candidate = Candidate.of(autoencoder.hyperparameters)
        trainer = self.trainer("unet", candidate, training_key, {})
        unet = self._fit(trainer, candidate, (autoencoder.stage,), "training the autoencoder")
        encoder = {
            path: w for path, w in (unet.weights or {}).items() if path.startswith("encoder/")
        }
        groups = self.split.groups[self.split.train]
        selection = select_channels(
            encoder, trainer.preparation, self._examples[0], groups, member.search, search_key
        )
        features, kept = len(selection.mask), tuple(selection.indices.tolist())
        self.progress.note(f"{member.name}: keeping {len(kept)} of {features} channels")
        curves = {
            "autoencoder_history": _by_column(unet, "absolute_error"),
            "selection_costs": selection.history.tolist(),
        }
        return encoder, {"features": features, "kept": kept}, curves


def _by_column(outcome: Outcome, metric: str) -> Mapping[str, list[float | None]]:
    return {
        name.replace("metric", metric): [value if np.isfinite(value) else None for value in column]
        for name, column in zip(
            outcome.history[0]._fields, zip(*outcome.history, strict=True), strict=True
        )
    }
