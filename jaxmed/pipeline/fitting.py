"""The whole job: read, split, tune each member, combine, evaluate, save."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxmed import hosts
from jaxmed.data import Data, Dataset, Split, outer_splits, read_dataset, split_dataset
from jaxmed.data.audit.announcing import announce
from jaxmed.data.audit.subgroups import find_subgroups, number_lone_folds
from jaxmed.data.sources.given_labels import given_labels
from jaxmed.errors import listing
from jaxmed.learning.ensemble import Ensemble
from jaxmed.learning.forecast import forecast
from jaxmed.learning.loading import load_members
from jaxmed.optim import Algorithm
from jaxmed.pipeline.classifier import Classifier
from jaxmed.pipeline.config import resolve, save_config
from jaxmed.pipeline.identity import identify
from jaxmed.pipeline.job import Job
from jaxmed.pipeline.settings import Settings
from jaxmed.progress import SILENT, Progress, as_progress
from jaxmed.recipes import Member, Recipe
from jaxmed.runs import folder as run_folder
from jaxmed.runs import records
from jaxmed.runs.pages import save_pages
from jaxmed.runs.usage import Usage
from jaxmed.storage import cache
from jaxmed.storage.folders import claimed, journal_folder, staged
from jaxmed.storage.journal import Journal, open_journal
from jaxmed.targets.assessing import Predictions, assess
from jaxmed.targets.classes.rules import find_positive


def fit(
    data: Data,
    recipe: str | Recipe | None = None,
    *,
    budget: str | None = None,
    config: str | Path | None = None,
    folds: int | None = None,
    positive: str | Sequence[str] | None = None,
    fine_tune: bool = False,
    baselines: bool = False,
    out: str | Path | None = None,
    overwrite: bool = False,
    seed: int | None = None,
    optimizer: str | Algorithm | None = None,
    population: int | None = None,
    generations: int | None = None,
    image_size: int | None = None,
    schedule: str | None = None,
    precision: str | None = None,
    weights: str | Path | None = None,
    progress: Progress | bool = SILENT,
    **options: Any,
) -> Classifier:
    """Tune and train an ensemble on labelled images, and test it on held-out patients.

    Args:
        data: A folder, a manifest, an ``.npz`` file, ``"tfds:NAME"``, or images in memory.
        recipe: A name, ``"file.py:name"`` or a function. By default ``"auto"``.
        budget: ``"quick"``, ``"standard"`` (the default) or ``"paper"``.
        config: A TOML file of settings and members. The other arguments take precedence.
        folds: Cross-validate the whole job over so many folds, and then fit on all the data.
        positive: The diseased class or classes, whose threshold then decides every prediction.
        fine_tune: Whether a trunk that is given as the recipe trains too, or stays frozen.
        baselines: Whether to train and test the models that the recipe's paper compares it with.
            They stay outside the ensemble, and their weights are not saved.
        out: The run folder to write. Without one, nothing is saved. If the run is interrupted,
            the same call carries on.
        overwrite: Whether a run that is already in ``out`` may be replaced.
        optimizer: Replaces the recipe's for every member, as do ``population``, ``generations``
            and ``image_size``.
        schedule: ``"threaded"`` or ``"vmapped"``. By default, the one that suits the device.
        precision: ``"float32"`` or ``"mixed"``, for training. By default, the device's.
        weights: A folder with ``<trunk>/model.safetensors``, in place of Hugging Face.
        progress: ``True`` shows it on standard error. A ``Progress`` of your own is told it.
        options: How to read the data, such as ``labels``: the fields of ``jaxmed.data.Options``.
    """
    progress = as_progress(progress)
    parameters = {
        "recipe": recipe,
        "budget": budget,
        "fine_tune": fine_tune or None,
        "seed": seed,
        "optimizer": optimizer,
        "population": population,
        "generations": generations,
        "image_size": image_size,
        "schedule": schedule,
        "precision": precision,
    }
    testing = {"folds": folds, "positive": positive, "baselines": baselines or None}
    settings, options = resolve(config, parameters | testing, options)
    if idle := settings.idle():
        progress.note(f"This recipe has no use for {listing(idle)}.")
    with claimed(out, "run", overwrite) as folder, cache.capped():
        dataset = number_lone_folds(read_dataset(data, progress, **options))
        run = _Run.prepare(dataset, settings, weights, progress)
        place = folder and journal_folder(folder, "run")
        identity = identify(run.job, run.splits.values())
        with open_journal(place, identity, "--overwrite", overwrite) as journal:
            if journal.is_resumed:
                progress.note("Carrying on from where this run was interrupted.")
            labels = given_labels(data, options.get("labels"), dataset.classes)
            ensemble = run.complete(journal, folder, options, labels)
    hosts.from_lead(lambda: None)  # JAX gives up on a lead that ends long after the others.
    return Classifier.holding(ensemble, parameters | {"config": config, "weights": weights})


class _Run(NamedTuple):
    """``splits`` has each outer fold by name, and under "" the split of the model that is kept."""

    job: Job
    members: Sequence[Member]
    splits: Mapping[str, Split]
    usage: Usage

    @classmethod
    def prepare(
        cls, dataset: Dataset, settings: Settings, weights: str | Path | None, progress: Progress
    ) -> "_Run":
        """Do all that may refuse the run, before any training."""
        folds, seed = settings.folds, settings.seed
        outer = outer_splits(dataset, folds, seed) if folds else {}
        last = split_dataset(dataset, seed, test=np.arange(0) if folds else None)
        splits = [*outer.values(), last]
        sick = find_positive(settings.positive, dataset, splits)
        find_subgroups(dataset)
        members = [member.sized(len(dataset)) for member in settings.members()]
        loaded = load_members(members, weights, progress)
        usage = Usage.of(dataset, last, members, seed)
        announce(dataset, last, progress, outer, usage.describe_inner_folds())
        forecast([*filter(None, loaded)], dataset, splits, settings, progress)
        job = Job(dataset, loaded, sick, settings, progress)
        return cls(job, members, {**outer, "": last}, usage)

    def complete(
        self,
        journal: Journal,
        folder: Path | None,
        options: Mapping[str, Any],
        labels: Sequence[Any] | None,
    ) -> Ensemble:
        (job, members, splits, usage), fits = self, {}
        dataset, settings, progress = job.dataset, job.settings, job.progress
        for name, split in splits.items():
            if settings.folds:
                progress.note(f"Fold {name}:" if name else "All the data:")
            fits[name] = job.fit(split, journal.under(name))
        tested = {name: one for name, one in fits.items() if one.predictions}
        predictions = Predictions.join([one.predictions for one in tested.values()])
        tests = {name: split.test for name, split in splits.items() if name}
        skipped = [member.name for member, one in zip(members, job.members, strict=True) if not one]
        metrics = assess(dataset, predictions, fits[""].ensemble, tests)
        metrics["skipped_baselines"] = skipped
        ensemble = replace(fits[""].ensemble, labels=labels, metrics=metrics)
        if folder is None:
            return ensemble
        description = records.describe(
            settings, options, dataset, usage, tests, job.members, fits[""].tuned
        )
        tables = {
            "trials.csv": records.trial_rows({name: one.tuned for name, one in fits.items()}),
            "predictions.csv": records.prediction_rows(dataset, predictions, tests),
            "split.csv": records.split_rows(dataset, usage, tests),
        }
        with staged(folder, "run", progress) as staging:
            run_folder.save(staging, ensemble, description, tables)
            run_folder.save_seen(staging, dataset, usage.fitted)
            save_config(staging / "settings.toml", settings, members, options)
        # The run is now safe, whatever happens to its pages.
        with staged(folder, "run", progress) as staging:
            judges = [(one.ensemble, splits[name].test) for name, one in tested.items()]
            report = run_folder.read_report(folder)
            save_pages(staging, report, dataset, predictions, judges, progress)
        return ensemble
