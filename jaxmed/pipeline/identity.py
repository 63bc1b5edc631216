"""All that a training depends on, in plain values, so that only the same job can resume it."""

import hashlib
from collections.abc import Iterable
from typing import Any

import numpy as np

from jaxmed.data import Dataset, Split
from jaxmed.learning.loading import Loaded
from jaxmed.pipeline.job import Job
from jaxmed.recipes.tables import to_table
from jaxmed.runs.records import library_versions


def identify(job: Job, splits: Iterable[Split]) -> dict[str, Any]:
    names = ("seed", "folds", "budget", "schedule", "precision")
    return to_table({name: getattr(job.settings, name) for name in names}) | {
        "members": [one and one.member.name for one in job.members],
        "data": identify_data(job.dataset, splits),
        "member": {one.member.name: identify_member(one) for one in job.members if one},
        "version of": library_versions(),
    }


def identify_data(dataset: Dataset, splits: Iterable[Split]) -> dict[str, str]:
    rows = (part for split in splits for part in (split.train, split.validation, split.groups))
    return {
        "images": _hash(dataset.digests),
        "labels": _hash(dataset.labels),
        "split": _hash(*rows),
    }


def identify_member(loaded: Loaded) -> dict[str, Any]:
    member, encoder, inherited = loaded
    return to_table(vars(member) | {"search": member.search.describe()}) | {
        "order of dimensions and steps": [*member.space, *member.preprocessing],
        "encoder and weights": _hash(encoder.identity, *inherited.values()),
    }


def _hash(*parts: Any) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(np.asarray(part).tobytes())
    return digest.hexdigest()
