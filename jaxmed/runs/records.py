"""What a run writes down about itself."""

import hashlib
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import PureWindowsPath
from typing import Any

import jax
import numpy as np

from jaxmed.data import Dataset
from jaxmed.introspection import as_plain
from jaxmed.learning import Fitted
from jaxmed.plugins import is_reference
from jaxmed.runs.usage import Usage
from jaxmed.targets import Predictions, Target

LIBRARIES = ("jaxmed", "jax", "flax", "optax", "evosax", "orbax-checkpoint", "numpy", "pillow")

CsvRow = dict[str, Any]
Folds = Mapping[str, np.ndarray]  # The rows that each fold tests.


def describe(
    settings: Mapping[str, Any],
    options: Mapping[str, Any],
    members: Mapping[str, Mapping[str, Any]],
    dataset: Dataset,
    usage: Usage,
    folds: Folds,
) -> dict[str, Any]:
    """Return the part of ``run.json`` that says how the models came about.

    Args:
        options: How the data was read.
        members: Each one's recipe and training curves, by its name.
    """
    sizes = {name: {"sizes": usage.sizes(name)} for name in usage.members}
    parts = {f"fold {name}": rows for name, rows in folds.items()} or usage.parts
    tested_on = usage.split.tested_on or None
    description = {
        "settings": settings,
        "members": {name: {**own, **sizes.get(name, {})} for name, own in members.items()},
        "data": describe_data(dataset, options, parts) | {"tested_on": tested_on},
        "device": jax.local_devices()[0].device_kind,
        "versions": library_versions(),
    }
    return without_paths(as_plain(description))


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

    # Runs of any format are paired by this fingerprint, so its formula must never change.
    cases = zip(dataset.digests, dataset.records, strict=True)
    content = [(digest, r.label, r.group, r.fold, r.split) for digest, r in cases]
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


def trial_rows(by_fold: Mapping[str, Mapping[str, Fitted]]) -> list[CsvRow]:
    """List each fold's trials, member by member. The saved model's have no fold."""
    results = [(fold, *pair) for fold, fitted in by_fold.items() for pair in fitted.items()]
    blank = {name: "" for *_, result in results for trial in result.trials for name in trial.values}
    return [
        {"member": member, "fold": fold, "generation": trial.generation}
        | blank
        | trial.values
        | {"fitness": trial.fitness, "status": trial.status, "seconds": round(trial.seconds, 3)}
        | {"epochs": trial.epochs}
        for fold, member, result in results
        for trial in result.trials
    ]


def split_rows(dataset: Dataset, usage: Usage, folds: Folds) -> list[CsvRow]:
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


def _image_columns(dataset: Dataset, folds: Folds) -> list[CsvRow]:
    drawn = {row: name for name, rows in folds.items() for row in rows}
    return [
        {"path": r.name, "group": r.group, "fold": r.fold or drawn.get(row, ""), "label": r.label}
        for row, r in enumerate(dataset.records)
    ]


def prediction_rows(
    dataset: Dataset, target: Target, predictions: Predictions, folds: Folds
) -> list[CsvRow]:
    images, answers = _image_columns(dataset, folds), target.table(predictions.ensemble)
    return [images[row] | answer for row, answer in zip(predictions.rows, answers, strict=True)]
