"""What a run writes down about itself."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import PureWindowsPath
from typing import Any

import jax
import numpy as np

from jaxmed.data import Dataset
from jaxmed.pipeline.assessing import Predictions
from jaxmed.pipeline.loading import Loaded
from jaxmed.pipeline.settings import Settings
from jaxmed.pipeline.tuning import Tuned
from jaxmed.pipeline.usage import Usage
from jaxmed.plugins import is_reference

LIBRARIES = ("jaxmed", "jax", "flax", "optax", "evosax", "orbax-checkpoint", "numpy", "pillow")

Row = dict[str, Any]
Folds = Mapping[str, np.ndarray]  # The rows that each fold tests.


def describe(
    settings: Settings,
    options: Mapping[str, Any],
    dataset: Dataset,
    usage: Usage,
    folds: Folds,
    loaded: Sequence[Loaded | None],
    tuned: Mapping[str, Tuned],
) -> dict[str, Any]:
    """Return the part of ``run.json`` that says how the models came about."""
    members = {}
    for member, *_ in filter(None, loaded):
        space = {name: {"type": type(d).__name__, **asdict(d)} for name, d in member.space.items()}
        curves = tuned[member.name].curves if member.name in tuned else {}
        sizes = {"sizes": usage.sizes(member.name)} if member.name in usage.members else {}
        members[member.name] = asdict(member) | {"space": space} | sizes | curves
    parts = {f"fold {name}": rows for name, rows in folds.items()} or usage.parts
    tested_on = usage.split.tested_on or None
    description = {
        "settings": vars(settings),
        "members": members,
        "data": describe_data(dataset, options, parts) | {"tested_on": tested_on},
        "device": jax.local_devices()[0].device_kind,
        "versions": library_versions(),
    }
    return without_paths(description)


def without_paths(description: Mapping[str, Any]) -> dict[str, Any]:
    """Make a run's description fit to be passed on. Format 1 has the paths of the user's files."""
    members = {
        name: member | {"search": _without_folders(member["search"])}
        for name, member in description["members"].items()
    }
    return {
        **description,
        "settings": _without_folders(description["settings"]),
        "members": members,
        "data": description["data"] | {"options": _shareable(description["data"]["options"])},
    }


def describe_data(dataset: Dataset, options: Mapping[str, Any], parts: Folds) -> dict[str, Any]:
    def count(rows: np.ndarray) -> dict[str, int]:
        return {"images": len(rows), "patients": len(np.unique(dataset.patients[rows]))}

    content = [(d, *r[2:6]) for d, r in zip(dataset.digests, dataset.records, strict=True)]
    return {
        "images": len(dataset),
        "options": _shareable(options),
        "grouped_by": dataset.grouped_by or None,
        "ungrouped": sum(not record.group for record in dataset.records),
        "fingerprint": hashlib.sha256(ascii(content).encode()).hexdigest(),
        "parts": {
            part.replace("_", " "): count(rows)
            | {
                "classes": [
                    count(rows[dataset.labels[rows] == c]) for c in range(len(dataset.classes))
                ]
            }
            for part, rows in parts.items()
            if len(rows)
        },
    }


def _shareable(options: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out arrays, and the path of the sheet."""
    plain = (name for name, value in options.items() if isinstance(value, str | int | dict))
    return {name: options[name] for name in plain if name != "labels"}


def _without_folders(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Name a user's ``file.py:name`` without where that lies, on any system."""
    references = {n: v for n, v in settings.items() if isinstance(v, str) and is_reference(v)}
    return {**settings, **{name: PureWindowsPath(path).name for name, path in references.items()}}


def library_versions() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES}


def trial_rows(by_fold: Mapping[str, Mapping[str, Tuned]]) -> list[Row]:
    """The saved model's trials have no fold."""
    results = [(fold, *pair) for fold, tuned in by_fold.items() for pair in tuned.items()]
    blank = {name: "" for *_, result in results for name in result.trials[0].values}
    return [
        {"member": member, "fold": fold, "generation": trial.generation}
        | blank
        | trial.values
        | {"fitness": trial.fitness, "status": trial.status, "seconds": round(trial.seconds, 3)}
        for fold, member, result in results
        for trial in result.trials
    ]


def split_rows(dataset: Dataset, usage: Usage, folds: Folds) -> list[Row]:
    """Account for every image, and then for everything that was skipped."""
    uses = usage.columns()
    originals = {row: rows[0] for rows in dataset.duplicates for row in rows[1:]}
    notes = {row: f"duplicate of {dataset.records[of].name}" for row, of in originals.items()}
    return [
        columns
        | {"split": uses["split"][row], "digest": dataset.digests[row], "note": notes.get(row, "")}
        | {name: cells.get(row, "") for name, cells in uses.items()}
        for row, columns in enumerate(_image_columns(dataset, folds))
    ] + [{"path": name, "split": "skipped", "note": reason} for name, reason in dataset.skipped]


def _image_columns(dataset: Dataset, folds: Folds) -> list[Row]:
    drawn = {row: name for name, rows in folds.items() for row in rows}
    return [
        {"path": r.name, "group": r.group, "fold": r.fold or drawn.get(row, ""), "label": name}
        for row, (r, name) in enumerate(
            zip(dataset.records, map(dataset.classes.__getitem__, dataset.labels), strict=True)
        )
    ]


def prediction_rows(dataset: Dataset, predictions: Predictions, folds: Folds) -> list[Row]:
    images, answers = _image_columns(dataset, folds), predictions.ensemble.columns(dataset.classes)
    return [images[row] | answer for row, answer in zip(predictions.rows, answers, strict=True)]
