"""The whole job: read, split, tune each member, combine, evaluate, save."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxmed.data import Dataset, Split, read_dataset, split_dataset
from jaxmed.ensemble import soft_vote
from jaxmed.errors import listing
from jaxmed.evaluation import score
from jaxmed.models import DownloadError
from jaxmed.optim import Algorithm
from jaxmed.pipeline import records, run_folder
from jaxmed.pipeline.classifier import Classifier
from jaxmed.pipeline.forecast import forecast
from jaxmed.pipeline.model import Model
from jaxmed.pipeline.output import output_folder
from jaxmed.pipeline.settings import Settings
from jaxmed.pipeline.tuning import Loaded, Tuner, encode_examples
from jaxmed.progress import SILENT, Progress
from jaxmed.recipes import Member, Recipe
from jaxmed.training import PLAIN


def fit(
    data: str | Path,
    recipe: str | Recipe = "woaenet",
    *,
    budget: str = "standard",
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
) -> Classifier:
    """Tune and train an ensemble on labelled images, and test it on held-out patients.

    Args:
        data: A folder of class folders, or a CSV manifest.
        budget: ``"quick"``, ``"standard"`` or ``"paper"``.
        fine_tune: Whether a trunk that is given as the recipe trains too, or stays frozen.
        baselines: Whether to train and test the models that the recipe's paper compares it with.
            They stay outside the ensemble, and their weights are not saved.
        out: The run folder to write. Without one, nothing is saved.
        overwrite: Whether a run that is already in ``out`` may be replaced.
        optimizer: Replaces the recipe's for every member, as do ``population``, ``generations``
            and ``image_size``.
        schedule: ``"threaded"`` or ``"vmapped"``. By default, the one that suits the device.
        weights: A folder with ``<trunk>/model.safetensors``, in place of Hugging Face.
    """
    settings = Settings(
        recipe,
        budget,
        fine_tune,
        baselines,
        seed,
        optimizer,
        population,
        generations,
        image_size,
        schedule,
    )
    if idle := settings.idle():
        progress.note(f"This recipe has no use for {listing(idle)}.")
    with output_folder(out, "run", overwrite) as folder:
        dataset = read_dataset(data, progress)
        split = split_dataset(dataset, seed)
        members, skipped = _load(settings.members(), weights, progress)
        _announce(dataset, split, progress)
        forecast(list(members.values()), dataset, split, schedule, progress)
        keys = jax.random.split(jax.random.key(seed), len(members) + len(skipped))
        tuned = {
            one.member.name: Tuner(one, dataset, split, schedule, progress).tune(keys[position])
            for position, one in members.items()
        }
        voters = [one.member.name for one in members.values() if not one.member.baseline]
        models = {name: result.model for name, result in tuned.items()}
        probabilities, metrics = _test(models, voters, dataset, split, progress)
        metrics["skipped_baselines"] = skipped
        models = {name: models[name] for name in voters}
        classifier = Classifier(dataset.classes, models, metrics)
        if folder is not None:
            tables = {
                "trials.csv": records.trial_rows(tuned),
                "predictions.csv": records.prediction_rows(dataset, split, probabilities),
                "split.csv": records.split_rows(dataset, split),
            }
            run_folder.save(folder, classifier, records.describe(settings, dataset, tuned), tables)
    return classifier


def _load(
    members: Sequence[Member], weights: str | Path | None, progress: Progress
) -> tuple[dict[int, Loaded], list[str]]:
    """Return the members by position, and the baselines whose weights cannot be downloaded."""
    loaded, skipped = {}, []
    for position, member in enumerate(members):
        try:
            loaded[position] = Loaded.of(member, weights)
        except DownloadError as error:
            if not member.baseline:
                raise
            progress.note(f"Skipping a baseline: {error}.")
            skipped.append(member.name)
    return loaded, skipped


def _announce(dataset: Dataset, split: Split, progress: Progress) -> None:
    def size(rows: np.ndarray) -> str:
        groups = len(np.unique(split.groups[rows]))
        return f"{len(rows)} ({groups} groups)" if dataset.has_patients else str(len(rows))

    progress.note(
        f"{len(dataset)} images in {len(dataset.classes)} classes:"
        f" {size(split.train)} for training,"
        f" {size(split.validation)} for validation, {size(split.test)} for the test."
    )
    if fold := dataset.records[split.test[0]].fold:
        progress.note(f"Fold {fold} is the test set.")
    if untested := {*dataset.classes} - {dataset.classes[i] for i in dataset.labels[split.test]}:
        progress.note(f"The test set has no {listing(sorted(untested))}, so that is not tested.")
    if not dataset.has_patients:
        progress.note(
            "No patients are given, so the split is by image. If a patient has several images,"
            " the test result will be too good."
        )
    if len(split.left_out):
        progress.note(
            f"{len(split.left_out)} images are left out: their patient, or an identical image,"
            " is in the test fold."
        )


def _test(
    models: Mapping[str, Model],
    voters: Sequence[str],
    dataset: Dataset,
    split: Split,
    progress: Progress,
) -> tuple[np.ndarray, dict[str, Any]]:
    """Return the ensemble's test probabilities and ``metrics.json``."""

    def scores(probabilities: np.ndarray) -> dict[str, Any]:
        labels, groups = dataset.labels[split.test], split.groups[split.test]
        return score(labels, probabilities.argmax(axis=-1), groups, dataset.classes)

    votes = {}
    for name, model in models.items():
        stage = f"{name}: encoding test images"
        test = encode_examples(model.encoder, dataset, split.test, PLAIN, progress, stage).inputs
        votes[name] = model.probabilities(test[np.array([i])][0] for i in range(len(split.test)))
    probabilities = np.asarray(soft_vote(np.stack([votes[name] for name in voters])))
    return probabilities, {
        **scores(probabilities),
        "images": len(split.test),
        "groups": len(np.unique(split.groups[split.test])),
        "split_by": "group" if dataset.has_patients else "image",
        "members": {name: scores(votes[name]) for name in voters},
        "baselines": {name: scores(vote) for name, vote in votes.items() if name not in voters},
    }
