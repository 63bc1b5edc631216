"""The whole job: read, split, tune each member, combine, evaluate, save."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxmed.data import Data, Dataset, Split, read_dataset, split_dataset
from jaxmed.ensemble import soft_vote
from jaxmed.errors import listing
from jaxmed.evaluation import score
from jaxmed.models import DownloadError
from jaxmed.optim import Algorithm
from jaxmed.pipeline import records, run_folder
from jaxmed.pipeline.classifier import Classifier
from jaxmed.pipeline.forecast import forecast
from jaxmed.pipeline.inspecting import announce, split_unit
from jaxmed.pipeline.model import Model
from jaxmed.pipeline.output import output_folder
from jaxmed.pipeline.settings import Settings
from jaxmed.pipeline.tuning import Loaded, Tuner, encode_examples
from jaxmed.progress import SILENT, Progress
from jaxmed.recipes import Member, Recipe
from jaxmed.training import PLAIN


def fit(
    data: Data,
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
    **options: Any,
) -> Classifier:
    """Tune and train an ensemble on labelled images, and test it on held-out patients.

    Args:
        data: A folder, a manifest, an ``.npz`` file, ``"tfds:NAME"``, or images in memory.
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
        options: How to read the data, such as ``labels``: the fields of ``jaxmed.data.Options``.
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
        dataset = read_dataset(data, progress, **options)
        split = split_dataset(dataset, seed)
        members, skipped = _load(settings.members(), weights, progress)
        announce(dataset, split, progress)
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
            description = records.describe(settings, options, dataset, tuned)
            run_folder.save(folder, classifier, description, tables)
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
        "split_by": split_unit(dataset),
        "members": {name: scores(votes[name]) for name in voters},
        "baselines": {name: scores(vote) for name, vote in votes.items() if name not in voters},
    }
