"""The one path from a data set and settings to an ensemble, for ``fit`` and for the estimator."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from jaxmed.data import Dataset, Split, outer_splits, split_dataset
from jaxmed.data.audit.announcing import announce
from jaxmed.data.audit.subgroups import find_subgroups, number_lone_folds
from jaxmed.data.split import identify
from jaxmed.introspection import as_plain, fingerprint, outside_code
from jaxmed.learning import Context, Fitted
from jaxmed.learning.ensemble import Ensemble
from jaxmed.learning.fitting import fit_ensemble, predict_rows
from jaxmed.learning.forecast import forecast
from jaxmed.learning.member import Member
from jaxmed.learning.untrained import UntrainedModel, load_members
from jaxmed.pipeline.settings import Settings
from jaxmed.progress import SILENT, Progress
from jaxmed.runs.records import library_versions
from jaxmed.runs.usage import Usage
from jaxmed.storage.journal import Journal
from jaxmed.targets import TARGETS, Predictions, Target

ALL = ""  # The name of the split whose ensemble is kept, beside those of the outer folds.


class SplitResult(NamedTuple):
    """A split's ensemble, how each model was fitted, and the answers on its test set if any."""

    ensemble: Ensemble
    fitted: Mapping[str, Fitted]
    predictions: Predictions | None


@dataclass(frozen=True)
class Job:
    """A fit that has passed every check, and has yet to train.

    Attributes:
        members: All that were asked for. ``models`` lacks a baseline whose weights cannot be had.
        splits: Each outer fold by name, and then ``ALL``.
    """

    dataset: Dataset
    target: Target
    settings: Settings
    members: Sequence[Member]
    models: Sequence[UntrainedModel]
    splits: Mapping[str, Split]
    usage: Usage
    context: Context

    @classmethod
    def prepare(
        cls,
        dataset: Dataset,
        settings: Settings,
        weights: str | Path | None,
        progress: Progress = SILENT,
        with_test: bool = True,
    ) -> Self:
        """Do all that may refuse the job. Without a test, all the data trains and validates."""
        target = TARGETS[settings.task].of(dataset, settings.positive)
        dataset, seed = number_lone_folds(target.stratify(dataset)), settings.seed
        outer = outer_splits(dataset, settings.folds, seed) if settings.folds and with_test else {}
        last = split_dataset(dataset, seed, test=None if with_test and not outer else np.arange(0))
        splits = {**outer, ALL: last}
        for split in splits.values():
            target.check(dataset, split)
        find_subgroups(dataset)
        members = [member.sized(len(dataset)) for member in settings.members()]
        models = load_members(members, weights, progress)
        inner_folds = {one.name: one.inner_folds for one in members if not one.baseline}
        usage = Usage.of(dataset, last, inner_folds, seed)
        announce(dataset, last, progress, outer, usage.describe_inner_folds())
        context = Context(progress, schedule=settings.schedule, precision=settings.precision)
        forecast(models, dataset, [*splits.values()], target, context)
        return cls(dataset, target, settings, members, models, splits, usage, context)

    @property
    def folds(self) -> dict[str, np.ndarray]:
        """The rows that each outer fold tests."""
        return {name: split.test for name, split in self.splits.items() if name != ALL}

    @property
    def identity(self) -> dict[str, Any]:
        """All that its training depends on, so that only the same job resumes it."""
        names = ("seed", "folds", "budget", "schedule", "precision")
        return as_plain({name: getattr(self.settings, name) for name in names}) | {
            "task": [self.settings.task, *outside_code(type(self.target))],
            "loss": fingerprint(self.target.objective.measure),
            "members": [member.name for member in self.members],
            "data": identify(self.dataset, self.splits.values()),
            "member": {model.member.name: model.identity for model in self.models},
            "version of": library_versions(),
        }

    def run(self, journal: Journal) -> dict[str, SplitResult]:
        """Fit and test each split in turn."""
        results = {}
        for name, split in self.splits.items():
            if self.folds:
                self.context.progress.note("All the data:" if name == ALL else f"Fold {name}:")
            results[name] = self.fit(split, journal.under(name))
        return results

    def fit(self, split: Split, journal: Journal) -> SplitResult:
        """Fit on one split, and only then read its test images. With none, skip the baselines."""
        seed, is_tested = self.settings.seed, bool(len(split.test))
        drawn = jax.random.split(jax.random.key(seed), len(self.members))
        keys = {member.name: key for member, key in zip(self.members, drawn, strict=True)}
        wanted = [model for model in self.models if is_tested or not model.member.baseline]
        context = replace(self.context, journal=journal)
        ensemble, models = fit_ensemble(
            wanted, self.dataset, split, self.target, keys, seed, context
        )
        fitted = {name: model.fitted for name, model in models.items()}
        if not is_tested:
            return SplitResult(ensemble, fitted, None)
        predictions = predict_rows(ensemble, models, self.dataset, split.test, context.progress)
        return SplitResult(ensemble, fitted, predictions)
