"""From one split of the data to its ensemble."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxmed.data import Data, Dataset, Split, read_dataset, split_dataset
from jaxmed.data.scaling import apply_scale, learn_scale
from jaxmed.pipeline.assessing import Predictions
from jaxmed.pipeline.deciding import Combiner, OperatingPoint
from jaxmed.pipeline.ensemble import Ensemble
from jaxmed.pipeline.loading import Loaded, encode_rows, load_members
from jaxmed.pipeline.model import Model, classify
from jaxmed.pipeline.settings import Settings
from jaxmed.pipeline.tuning import Tuned, Tuner
from jaxmed.progress import SILENT, Progress
from jaxmed.training import cache
from jaxmed.training.cache import Rows
from jaxmed.training.journal import Journal


class Fit(NamedTuple):
    ensemble: Ensemble
    tuned: dict[str, Tuned]
    predictions: Any


@dataclass(frozen=True)
class Job:
    """What is the same in every fold."""

    dataset: Dataset
    members: Sequence[Loaded | None]
    positive: Sequence[int]
    settings: Settings
    progress: Progress

    def fit(self, split: Split, journal: Journal) -> Fit:
        """Fit on one split, and only then read its test images. With none, skip the baselines."""
        seed, how = self.settings.seed, (self.settings.schedule, self.settings.precision)
        keys = jax.random.split(jax.random.key(seed), len(self.members))
        scale = learn_scale(self.dataset, np.union1d(split.train, split.validation))
        dataset = apply_scale(self.dataset, scale)
        tuned, voters = dict[str, Tuned](), dict[str, Tuned]()
        for key, one in zip(keys, self.members, strict=True):
            if one and (len(split.test) or not one.member.baseline):
                tuner = Tuner(
                    one, dataset, split, *how, self.progress, journal.under(one.member.name)
                )
                tuned[one.member.name] = result = tuner.tune(key, seed)
                voters |= {} if one.member.baseline else {one.member.name: result}
        ensemble = replace(self._combine(voters), scale=scale)
        if not len(split.test):
            return Fit(ensemble, tuned, None)

        def encode(name: str, model: Model) -> Rows:
            stage, encoder = f"{name}: encoding test images", model.encoder
            return encode_rows(encoder, dataset, split.test, model.views, self.progress, stage)

        votes = classify({name: result.model for name, result in tuned.items()}, encode)
        return Fit(ensemble, tuned, Predictions.of(ensemble, split.test, votes))

    def _combine(self, voters: dict[str, Tuned]) -> Ensemble:
        """Vote equally, unless there are inner folds: one validation set is soon overfitted."""
        held_out = np.stack([result.held_out for result in voters.values()])
        rows = np.flatnonzero(np.isfinite(held_out).all(axis=(0, 2)))
        models = {name: result.model for name, result in voters.items()}
        combiner, point = Combiner([1 / len(voters)] * len(voters)), None
        if all(len(model.trained) > 1 for model in models.values()):
            combiner = Combiner.fit(held_out[:, rows], self.dataset.labels[rows])
        if self.positive:
            point = OperatingPoint.fit(
                self.positive, self.dataset, rows, combiner(held_out[:, rows])
            )
        return Ensemble(self.dataset.classes, models, combiner, point)


def train(data: Data, settings: Settings, weights: str | Path | None) -> Ensemble:
    """Fit on all of the data, and test on none."""
    with cache.capped():
        dataset = read_dataset(data)
        members = [member.sized(len(dataset)) for member in settings.members()]
        job = Job(dataset, load_members(members, weights, SILENT), (), settings, SILENT)
        return job.fit(split_dataset(dataset, settings.seed, test=np.arange(0)), Journal()).ensemble
