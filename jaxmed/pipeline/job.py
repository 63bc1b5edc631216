"""From one split of the data to its ensemble."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxmed.data import Dataset, Split, split_dataset
from jaxmed.data.transforms.scaling import apply_scale, learn_scale
from jaxmed.learning.ensemble import Ensemble
from jaxmed.learning.loading import Loaded, encode_rows, load_members
from jaxmed.learning.model import Model, classify
from jaxmed.learning.tuning import Tuned, Tuner
from jaxmed.pipeline.settings import Settings
from jaxmed.progress import SILENT, Progress
from jaxmed.storage import cache
from jaxmed.storage.cache import CachedRows
from jaxmed.storage.journal import Journal
from jaxmed.targets.assessing import Predictions
from jaxmed.targets.classes.rules import Rule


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
        tuned, voters = dict[str, Tuned](), list[str]()
        for key, one in zip(keys, self.members, strict=True):
            if one and (len(split.test) or not one.member.baseline):
                tuner = Tuner(
                    one, dataset, split, *how, self.progress, journal.under(one.member.name)
                )
                tuned[one.member.name] = tuner.tune(key, seed)
                voters += [] if one.member.baseline else [one.member.name]
        ensemble = replace(self._combine(tuned, voters, split), scale=scale)
        if not len(split.test):
            return Fit(ensemble, tuned, None)

        def encode(name: str, model: Model) -> CachedRows:
            stage, encoder = f"{name}: encoding test images", model.encoder
            return encode_rows(encoder, dataset, split.test, model.views, self.progress, stage)

        votes = classify({name: result.model for name, result in tuned.items()}, encode)
        return Fit(ensemble, tuned, Predictions.of(ensemble, split.test, votes))

    def _combine(self, tuned: Mapping[str, Tuned], voters: Sequence[str], split: Split) -> Ensemble:
        """Fit a rule for the ``voters`` together, and one for each model alone, to compare with."""

        @functools.cache
        def rule(*names: str) -> Rule:
            held_out = np.stack([tuned[name].held_out for name in names])
            out_of_fold = all(len(tuned[name].model.trained) > 1 for name in names)
            return Rule.fit(held_out, self.dataset, split, self.positive, out_of_fold)

        models = {name: tuned[name].model for name in voters}
        alone = {name: rule(name) for name in tuned}
        return Ensemble(self.dataset.classes, models, rule(*voters), alone)


def train(dataset: Dataset, settings: Settings, weights: str | Path | None) -> Ensemble:
    """Fit on all of the data, and test on none."""
    with cache.capped():
        members = [member.sized(len(dataset)) for member in settings.members()]
        job = Job(dataset, load_members(members, weights, SILENT), (), settings, SILENT)
        return job.fit(split_dataset(dataset, settings.seed, test=np.arange(0)), Journal()).ensemble
