"""What a run writes down about itself."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxmed.data import Dataset, Split
from jaxmed.pipeline.classifier import prediction_columns
from jaxmed.pipeline.settings import Settings
from jaxmed.pipeline.tuning import Tuned

LIBRARIES = ("jaxmed", "jax", "flax", "optax", "evosax", "orbax-checkpoint", "numpy", "pillow")

Row = dict[str, Any]


def describe(
    settings: Settings, options: Mapping[str, Any], dataset: Dataset, tuned: Mapping[str, Tuned]
) -> dict[str, Any]:
    """Return the part of ``run.json`` that says how the models came about."""
    content = [(d, *record[2:]) for d, record in zip(dataset.digests, dataset.records, strict=True)]
    members = {}
    for member in settings.members():
        if member.name not in tuned:
            continue
        space = {name: {"type": type(d).__name__, **asdict(d)} for name, d in member.space.items()}
        members[member.name] = asdict(member) | {"space": space} | tuned[member.name].curves
    return {
        "settings": vars(settings),
        "members": members,
        "data": {
            "images": len(dataset),
            "options": {
                name: value
                for name, value in options.items()
                if isinstance(value, str | Path | bool | dict)  # Not arrays of labels or patients.
            },
            "grouped_by": dataset.grouped_by or None,
            "fingerprint": hashlib.sha256(ascii(content).encode()).hexdigest(),
        },
        "device": jax.local_devices()[0].device_kind,
        "versions": library_versions(),
    }


def library_versions() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES}


def trial_rows(tuned: Mapping[str, Tuned]) -> list[Row]:
    blank = {name: "" for result in tuned.values() for name in result.trials[0].values}
    return [
        {"member": member, "generation": trial.generation}
        | blank
        | trial.values
        | {"fitness": trial.fitness, "status": trial.status, "seconds": round(trial.seconds, 3)}
        for member, result in tuned.items()
        for trial in result.trials
    ]


def prediction_rows(dataset: Dataset, split: Split, probabilities: np.ndarray) -> list[Row]:
    return [
        _image_columns(dataset, row) | prediction_columns(dataset.classes, p)
        for row, p in zip(split.test, probabilities, strict=True)
    ]


def split_rows(dataset: Dataset, split: Split) -> list[Row]:
    """Account for every image, and then for everything that was skipped."""
    parts = {row: name for name, rows in split.parts.items() for row in rows}
    originals = {row: rows[0] for rows in dataset.duplicates for row in rows[1:]}
    notes = {row: f"duplicate of {dataset.records[of].name}" for row, of in originals.items()}
    return [
        _image_columns(dataset, row)
        | {"split": parts[row], "digest": dataset.digests[row], "note": notes.get(row, "")}
        for row in range(len(dataset))
    ] + [{"path": name, "split": "skipped", "note": reason} for name, reason in dataset.skipped]


def _image_columns(dataset: Dataset, row: int) -> Row:
    record, label = dataset.records[row], dataset.classes[dataset.labels[row]]
    return {"path": record.name, "group": record.group, "fold": record.fold, "label": label}
