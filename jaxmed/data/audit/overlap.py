"""Which images of an external test the run has met before, themselves or through their patient."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool

from jaxmed.data import Dataset, find_known
from jaxmed.data.sources.identifiers import identifier
from jaxmed.errors import JaxmedError, listing

Mask = Bool[np.ndarray, " image"]


class Overlap(NamedTuple):
    """``fitted_on`` are the run's own images and their copies, and ``left_out`` includes them."""

    fitted_on: Mask
    left_out: Mask
    warnings: list[str]

    @property
    def counts(self) -> dict[str, int]:
        others = self.left_out & ~self.fitted_on
        return {"fitted_on": int(self.fitted_on.sum()), "same_patient": int(others.sum())}


def find_overlap(
    dataset: Dataset,
    description: Mapping[str, Any],
    seen: np.ndarray | None,
    split: Sequence[Mapping[str, str]],
    same_patients: bool | None,
) -> Overlap:
    """Compare a data set with what a run was fitted on.

    Args:
        description: The run's ``run.json``.
        seen: Its thumbnails, unless it was passed on without them.
        split: The rows of its ``split.csv``, likewise.
        same_patients: Whether a name that both have is one person. None stops at such a name.
    """
    warnings, fitted_on = [], np.zeros(len(dataset), bool)
    if seen is None:
        warnings.append(
            "The run has no seen.npy, so images that it was fitted on could not be left out."
        )
    else:
        fitted_on = find_known(seen, [facts.thumbnail for facts in dataset.facts])
    left_out = _with_their_groups(dataset, fitted_on)

    names, run_grouped_by = {*_fitted_patients(split)}, description["data"]["grouped_by"] or ""
    if obstacle := _obstacle(dataset, run_grouped_by, names):
        if same_patients is not False:
            warnings.append(
                "New images of patients that the run was fitted on could not be recognised,"
                f" because {obstacle}."
            )
    else:
        namesakes = np.array([identifier(r.group) in names for r in dataset.records]) & ~left_out
        if namesakes.any() and same_patients is None:
            shared = dict.fromkeys(r.group for r in itertools.compress(dataset.records, namesakes))
            raise JaxmedError(
                f"the run was fitted on patients with the same names as {len(shared)} of these"
                f" ({listing(shared, 5)}): add --same-patients to leave them out, or"
                " --other-patients if they are other people with the same numbers"
            )
        left_out |= _with_their_groups(dataset, namesakes & bool(same_patients))
    if left_out.all():
        raise JaxmedError("the run was fitted on all of these images or their patients")

    overlap = Overlap(fitted_on, left_out, warnings)
    if left_out.any():
        warnings.append(
            "Left out: {fitted_on} images that the run was fitted on or copies of them, and"
            " {same_patient} more of patients that it was fitted on.".format(**overlap.counts)
        )
    return overlap


def _obstacle(dataset: Dataset, run_grouped_by: str, names: set[str]) -> str:
    """Say why the two sets' patients cannot be compared by name, if they cannot."""
    if not run_grouped_by:
        return "the run was given no patients"
    if not dataset.has_patients:
        return "this data has no patients"
    if "headers" in run_grouped_by + dataset.grouped_by:
        return "identifiers in files' headers are never kept"  # Each set has serial numbers.
    return "" if names else "the run has no split.csv that names them"


def _fitted_patients(split: Sequence[Mapping[str, str]]) -> Iterator[str]:
    for row in split:
        if row.get("group") and row.get("split") in ("train", "validation"):
            yield identifier(row["group"])


def _with_their_groups(dataset: Dataset, images: Mask) -> Mask:
    return np.isin(dataset.groups, dataset.groups[images])
