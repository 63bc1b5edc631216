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
from jaxmed.options import FitOptions, check_keywords, keywords
from jaxmed.pipeline.classifier import Classifier
from jaxmed.pipeline.config import resolve, save_config
from jaxmed.pipeline.identity import identify
from jaxmed.pipeline.job import Job
from jaxmed.pipeline.settings import Settings
from jaxmed.progress import Progress, as_progress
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


@keywords(FitOptions)
def fit(data: Data, recipe: str | Recipe | None = None, **given: Any) -> Classifier:
    """Tune and train an ensemble on labelled images, and test it on held-out patients.

    Args:
        data: A folder, a manifest, an ``.npz`` file, ``"tfds:NAME"``, or images in memory.
        {options}

    Returns:
        The fitted ensemble. Its ``metrics`` are those of the held-out patients.

    Example:
        >>> import tempfile
        >>> from pathlib import Path
        >>> import jaxmed
        >>> from jaxmed.recipes import Member
        >>> from jaxmed.training import Stage
        >>> def tiny(budget):  # A recipe of one dense layer on 8 × 8 pixels.
        ...     small = {"image_size": 8, "fixed": {"units": 8}, "stages": (Stage(epochs=2),)}
        ...     return [Member(name="dense", network="dense-head", **small)]
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     manifest = jaxmed.data.write_phantoms(Path(folder), patients=24, slices=1)
        ...     classifier = jaxmed.fit(manifest, tiny, seed=1)
        >>> classifier.classes
        ('healthy', 'ring', 'solid')
        >>> 0 <= classifier.metrics["accuracy"] <= 1
        True
    """
    check_keywords(given, FitOptions)
    asked = FitOptions(recipe, **given)
    out, overwrite, weights = asked.out, asked.overwrite, asked.weights
    progress = as_progress(asked.progress)
    settings, options = resolve(given | {"recipe": recipe})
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
    return Classifier.holding(ensemble, vars(asked))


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
