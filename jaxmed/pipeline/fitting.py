"""The whole job: read, split, tune each member, combine, evaluate, save."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from jaxmed import hosts
from jaxmed.data import Data, read_dataset
from jaxmed.errors import listing
from jaxmed.learning.ensemble import Ensemble
from jaxmed.options import FitOptions, check_keywords, keywords
from jaxmed.pipeline.classifier import Classifier
from jaxmed.pipeline.config import resolve, save_config
from jaxmed.pipeline.job import ALL, Job, SplitResult
from jaxmed.progress import as_progress
from jaxmed.recipes import Recipe
from jaxmed.report import save_csv
from jaxmed.runs import records
from jaxmed.runs.folder import read_report, save_run, save_seen
from jaxmed.runs.pages import save_pages
from jaxmed.storage import cache
from jaxmed.storage.folders import claimed, journal_folder, staged
from jaxmed.storage.journal import open_journal
from jaxmed.targets import Predictions
from jaxmed.targets.assessing import assess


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
        job = Job.prepare(read_dataset(data, progress, **options), settings, weights, progress)
        place = folder and journal_folder(folder, "run")
        with open_journal(place, job.identity, "--overwrite", overwrite) as journal:
            if journal.is_resumed:
                progress.note("Carrying on from where this run was interrupted.")
            results = job.run(journal)
            predictions = Predictions.join(
                [r.predictions for r in results.values() if r.predictions]
            )
            ensemble = _assessed(job, results[ALL].ensemble, predictions)
            if folder is not None:
                _save(folder, job, options, ensemble, results, predictions)
    hosts.from_lead(lambda: None)  # JAX gives up on a lead that ends long after the others.
    return Classifier.holding(ensemble, vars(asked))


def _assessed(job: Job, ensemble: Ensemble, predictions: Predictions) -> Ensemble:
    metrics = assess(job.target, ensemble.rule, job.dataset, predictions, job.folds)
    loaded = {model.member.name for model in job.models}
    skipped = [member.name for member in job.members if member.name not in loaded]
    return replace(ensemble, metrics=metrics | {"skipped_baselines": skipped})


def _save(
    folder: Path,
    job: Job,
    options: Mapping[str, Any],
    ensemble: Ensemble,
    results: Mapping[str, SplitResult],
    predictions: Predictions,
) -> None:
    """Write the run, and then its pages, so that the model is safe whatever happens to those."""
    dataset, settings, progress = job.dataset, job.settings, job.context.progress
    curves = {name: fitted.curves for name, fitted in results[ALL].fitted.items()}
    members = {
        model.member.name: {**model.member.describe(), **curves.get(model.member.name, {})}
        for model in job.models
    }
    origin = records.describe(vars(settings), options, members, dataset, job.usage, job.folds)
    tables = {
        "trials.csv": records.trial_rows({name: one.fitted for name, one in results.items()}),
        "predictions.csv": records.prediction_rows(dataset, job.target, predictions, job.folds),
        "split.csv": records.split_rows(dataset, job.usage, job.folds),
    }
    with staged(folder, "run", progress) as staging:
        save_run(staging, ensemble, settings.task, origin)
        save_seen(staging, dataset, job.splits[ALL].fitted)
        save_config(staging / "settings.toml", settings, job.members, options)
        for name, rows in tables.items():
            if rows:  # A learner need try no candidate.
                save_csv(staging / name, rows)
    tests = [(one.ensemble, one.predictions.rows) for one in results.values() if one.predictions]
    with staged(folder, "run", progress) as staging:
        save_pages(staging, read_report(folder), dataset, predictions, tests, progress)
