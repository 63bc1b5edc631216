"""From a recipe's member to its trained model: encode, search, and train the winner."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from jaxmed import hardware
from jaxmed.data import Dataset, Split, inner_splits
from jaxmed.errors import JaxmedError
from jaxmed.learning.inputs.encoder import Views
from jaxmed.learning.learners.channels import select_channels
from jaxmed.learning.loading import Loaded, encode_rows
from jaxmed.learning.model import Blueprint, Model, Trained, batches
from jaxmed.models import NETWORKS, Weights
from jaxmed.progress import SILENT, Progress
from jaxmed.recipes import Autoencoder, Member
from jaxmed.search import Trial, best_trial
from jaxmed.search.networks import mean_outcome, search_networks
from jaxmed.storage.cache import CachedRows
from jaxmed.storage.journal import Journal
from jaxmed.training import Candidate, Examples, Outcome, Stage, Trainer, fit_each


class Tuned(NamedTuple):
    """A member's model, and how it came about.

    Attributes:
        curves: How the training went, in plain values for ``run.json``.
        held_out: For each image of the data set, the probabilities of a network that it validated.
            The other images have NaN.
    """

    model: Model
    trials: list[Trial]
    curves: dict[str, Any]
    held_out: np.ndarray


@dataclass(frozen=True)
class Tuner:
    """One member's work on one split. Nothing here reads ``split.test``."""

    loaded: Loaded
    dataset: Dataset
    split: Split
    schedule: str | None = None
    precision: str | None = None
    progress: Progress = SILENT
    journal: Journal = field(default_factory=Journal)

    def tune(self, key: PRNGKeyArray, seed: int = 0) -> Tuned:
        """``seed`` deals the inner folds."""
        member, encoder, inherited = self.loaded
        curves: dict[str, Any] = {}
        training_key, search_key = jax.random.split(key)
        if member.autoencoder is not None:
            inherited, found, curves = self._pretrain(
                member.autoencoder, jax.random.fold_in(key, 2)
            )
            member = replace(member, fixed={**member.fixed, **found})
        splits = inner_splits(self.dataset, self.split, member.inner_folds, seed)
        folds = [
            replace(self, split=split, journal=self.journal.under(fold))
            for fold, split in enumerate(splits)
        ]
        trainers = [
            fold.trainer(member.network, member.largest(), training_key, inherited, len(folds))
            for fold in folds
        ]
        trials = self.search(member, trainers, search_key) if member.space else []
        winner = best_trial(trials).values if trials else {}
        finals = self._fit(trainers, member.candidate(winner), member.stages, "training")
        final, among = mean_outcome(finals), f", best of {len(trials)} candidates" if trials else ""
        self.progress.note(f"{member.name}: validation loss {final.fitness:.3f}{among}")
        blueprint = Blueprint(
            trunk=member.trunk,
            reading=member.reading,
            network=member.network,
            image_size=member.image_size,
            shape=trainers[0].shape,
            classes=len(self.dataset.classes),
            hyperparameters={**member.fixed, **winner},
            preprocessing=member.preprocessing,
            views=self.loaded.test_views.augmented,
            augmentation=asdict(member.augmentation),
        )
        pairs = zip(trainers, finals, strict=True)
        model = Model(
            blueprint, encoder, [Trained(t.preparation, o.weights or {}) for t, o in pairs]
        )
        held_out = np.full((len(self.dataset), blueprint.classes), np.nan, np.float32)
        for fold, split in enumerate(splits):
            encoded = batches(self._encode("validation", split.validation, model.views))
            held_out[split.validation] = np.vstack([model.probabilities(b, fold) for b in encoded])
        return Tuned(
            model,
            trials or [Trial(0, dict(member.fixed), final.fitness, final.status, final.seconds)],
            curves | {"histories": [_by_column(outcome, "accuracy") for outcome in finals]},
            held_out,
        )

    def trainer(
        self, network: str, largest: Candidate, key: PRNGKeyArray, inherited: Weights, of: int = 1
    ) -> Trainer:
        """Return a trainer for this split, as one ``of`` so many that share the device."""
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
            precision=self.precision,
            journal=self.journal.under(network),
            room=hardware.example_bytes() // of,
        )

    def search(self, member: Member, trainers: Sequence[Trainer], key: PRNGKeyArray) -> list[Trial]:
        given = member.space, member.candidate, trainers, member.search_stage(), member.search
        return search_networks(*given, key, self.progress, f"{member.name}: searching")

    @functools.cached_property
    def _examples(self) -> tuple[Examples, Examples]:
        def examples(part: str, rows: np.ndarray, views: Views) -> Examples:
            inputs, reading = self._encode(part, rows, views), self.loaded.member.reading
            return Examples(inputs.field(reading) if reading else inputs, self.dataset.labels[rows])

        training = examples("training", self.split.train, self.loaded.views)
        return training, examples("validation", self.split.validation, self.loaded.test_views)

    def _encode(self, part: str, rows: np.ndarray, views: Views) -> CachedRows:
        stage = f"{self.loaded.member.name}: encoding {part} images"
        return encode_rows(self.loaded.encoder, self.dataset, rows, views, self.progress, stage)

    def _fit(
        self, trainers: Sequence[Trainer], candidate: Candidate, stages: Sequence[Stage], doing: str
    ) -> list[Outcome]:
        name, work = self.loaded.member.name, len(trainers) * sum(s.epochs for s in stages)
        with self.progress.stage(f"{name}: {doing}", work) as advance:
            outcomes = fit_each(trainers, candidate, stages, advance)
        if mean_outcome(outcomes).status != "ok":
            raise JaxmedError(f"{name} diverged while {doing}")
        return outcomes

    def _pretrain(
        self, autoencoder: Autoencoder, key: PRNGKeyArray
    ) -> tuple[Weights, dict[str, Any], dict[str, Any]]:
        """Return a trained U-Net's encoder, the hyperparameters that go with it, and its curves."""
        member, (training_key, search_key) = self.loaded.member, jax.random.split(key)
        candidate = Candidate.of(autoencoder.hyperparameters)
        trainer = self.trainer("unet", candidate, training_key, {})
        (unet,) = self._fit([trainer], candidate, [autoencoder.stage], "training the autoencoder")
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
