"""The whole job: read, split, tune each member, combine, evaluate, save."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxmed.data import Data, Dataset, Split, outer_splits, read_dataset, split_dataset
from jaxmed.errors import listing
from jaxmed.optim import Algorithm
from jaxmed.pipeline import records, run_folder
from jaxmed.pipeline.assessing import Predictions, assess
from jaxmed.pipeline.classifier import Classifier
from jaxmed.pipeline.deciding import Combiner, OperatingPoint, find_positive
from jaxmed.pipeline.forecast import forecast
from jaxmed.pipeline.inspecting import announce
from jaxmed.pipeline.loading import Loaded, encode_rows, load_members
from jaxmed.pipeline.model import Model, classify
from jaxmed.pipeline.output import output_folder
from jaxmed.pipeline.pages import save_pages
from jaxmed.pipeline.settings import Settings
from jaxmed.pipeline.tuning import Tuned, Tuner
from jaxmed.progress import SILENT, Progress
from jaxmed.recipes import Recipe
from jaxmed.training.cache import Rows


def fit(
    data: Data,
    recipe: str | Recipe = "auto",
    *,
    budget: str = "standard",
    folds: int | None = None,
    positive: str | Sequence[str] = (),
    fine_tune: bool = False,
    baselines: bool = False,
    out: str | Path | None = None,
    overwrite: bool = False,
    seed: int = 0,
    optimizer: str | Algorithm | None = None,
    population: int | None = None,
    generations: int | None = None,
    image_size: int | None = None,
    schedule: str | None = None,
    weights: str | Path | None = None,
    progress: Progress = SILENT,
    **options: Any,
) -> Classifier:
    """Tune and train an ensemble on labelled images, and test it on held-out patients.

    Args:
        data: A folder, a manifest, an ``.npz`` file, ``"tfds:NAME"``, or images in memory.
        budget: ``"quick"``, ``"standard"`` or ``"paper"``.
        folds: Cross-validate the whole job over so many folds, and then fit on all the data.
        positive: The diseased class or classes, for which an operating point is chosen.
        fine_tune: Whether a trunk that is given as the recipe trains too, or stays frozen.
        baselines: Whether to train and test the models that the recipe's paper compares it with.
            They stay outside the ensemble, and their weights are not saved.
        out: The run folder to write. Without one, nothing is saved.
        overwrite: Whether a run that is already in ``out`` may be replaced.
        optimizer: Replaces the recipe's for every member, as do ``population``, ``generations``
            and ``image_size``.
        schedule: ``"threaded"`` or ``"vmapped"``. By default, the one that suits the device.
        weights: A folder with ``<trunk>/model.safetensors``, in place of Hugging Face.
        options: How to read the data, such as ``labels``: the fields of ``jaxmed.data.Options``.
    """
    settings = Settings(
        recipe=recipe,
        budget=budget,
        folds=folds,
        fine_tune=fine_tune,
        baselines=baselines,
        seed=seed,
        optimizer=optimizer,
        population=population,
        generations=generations,
        image_size=image_size,
        schedule=schedule,
    )
    if idle := settings.idle():
        progress.note(f"This recipe has no use for {listing(idle)}.")
    with output_folder(out, "run", overwrite) as folder:
        dataset = read_dataset(data, progress, **options)
        outer = outer_splits(dataset, folds, seed) if folds else {}
        last = split_dataset(dataset, seed, test=np.arange(0) if folds else None)
        splits = {**outer, "": last}
        sick = find_positive(positive, dataset, [*splits.values()])
        members = [member.sized(len(dataset)) for member in settings.members()]
        loaded = load_members(members, weights, progress)
        announce(dataset, last, progress, outer)
        forecast([*filter(None, loaded)], dataset, [*splits.values()], schedule, progress)

        job, fits = _Job(dataset, loaded, sick, settings, progress), {}
        for name, split in splits.items():
            if folds:
                progress.note(f"Fold {name}:" if name else "All the data:")
            fits[name] = job.fit(split)
        tested = {name: one for name, one in fits.items() if one.predictions}
        predictions = Predictions.join([one.predictions for one in tested.values()])
        classifier, tests = fits[""].classifier, {name: s.test for name, s in outer.items()}
        skipped = [member.name for member, one in zip(members, loaded, strict=True) if not one]
        metrics = assess(dataset, predictions, classifier, tests) | {"skipped_baselines": skipped}
        classifier = replace(classifier, metrics=metrics)
        if folder is not None:
            description = records.describe(
                settings, options, dataset, splits, loaded, fits[""].tuned
            )
            tables = {
                "trials.csv": records.trial_rows({name: one.tuned for name, one in fits.items()}),
                "predictions.csv": records.prediction_rows(dataset, predictions, tests),
                "split.csv": records.split_rows(dataset, last, tests),
            }
            run_folder.save(folder, classifier, description, tables)
            run_folder.save_seen(folder, dataset, np.union1d(last.train, last.validation))
    if out is not None:  # The run is safe by now, whatever happens to its pages.
        judges = [(one.classifier, splits[name].test) for name, one in tested.items()]
        with output_folder(out, "run", overwrite=True) as folder:
            assert folder is not None
            save_pages(folder, run_folder.read_report(out), dataset, predictions, judges, progress)
    return classifier


class _Fit(NamedTuple):
    classifier: Classifier
    tuned: dict[str, Tuned]
    predictions: Any


@dataclass(frozen=True)
class _Job:
    """What is the same in every fold."""

    dataset: Dataset
    members: Sequence[Loaded | None]
    positive: Sequence[int]
    settings: Settings
    progress: Progress

    def fit(self, split: Split) -> _Fit:
        """Fit on one split, and only then read its test images. With none, skip the baselines."""
        seed, schedule = self.settings.seed, self.settings.schedule
        keys = jax.random.split(jax.random.key(seed), len(self.members))
        tuned, voters = dict[str, Tuned](), dict[str, Tuned]()
        for key, one in zip(keys, self.members, strict=True):
            if one and (len(split.test) or not one.member.baseline):
                tuner = Tuner(one, self.dataset, split, schedule, self.progress)
                tuned[one.member.name] = result = tuner.tune(key, seed)
                voters |= {} if one.member.baseline else {one.member.name: result}
        classifier = self._combine(voters)
        if not len(split.test):
            return _Fit(classifier, tuned, None)

        def encode(name: str, model: Model) -> Rows:
            stage, encoder = f"{name}: encoding test images", model.encoder
            return encode_rows(encoder, self.dataset, split.test, model.views, self.progress, stage)

        votes = classify({name: result.model for name, result in tuned.items()}, encode)
        return _Fit(classifier, tuned, Predictions.of(classifier, split.test, votes))

    def _combine(self, voters: dict[str, Tuned]) -> Classifier:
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
        return Classifier(self.dataset.classes, models, combiner, point)
