"""External validation: a saved run on labelled images from elsewhere."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from jaxmed.data import Data, Dataset, Split, describe_skipped, fold_text, read_dataset
from jaxmed.data.audit.overlap import find_overlap
from jaxmed.data.audit.subgroups import find_subgroups
from jaxmed.data.transforms.scaling import check_units
from jaxmed.errors import JaxmedError, listing
from jaxmed.progress import SILENT, Progress, as_progress
from jaxmed.report import Results, save_csv
from jaxmed.runs import folder as run_folder
from jaxmed.runs import records
from jaxmed.runs.pages import save_pages
from jaxmed.runs.usage import Usage
from jaxmed.storage.folders import claimed, staged
from jaxmed.targets.assessing import Predictions, assess


def evaluate(
    run: str | Path,
    data: Data,
    *,
    same_patients: bool | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    progress: Progress | bool = SILENT,
    **options: Any,
) -> dict[str, Any]:
    """Test a run on other labelled images, and return the metrics. Classes are matched by name.

    Images that the run was fitted on, their copies, and the rest of their patients are left out.

    Args:
        same_patients: If patients here have the names of some that the run was fitted on, say
            whether they are the same people, who are left out. Without an answer, that is an error.
        out: The folder for the metrics, the predictions and the pages. Without one, none is saved.
        options: How to read the data, as in ``fit``.
    """
    progress = as_progress(progress)
    with claimed(out, "evaluation", overwrite) as folder:
        ensemble, (description, seen) = run_folder.load(run), run_folder.load_origin(run)
        dataset = _in_classes(read_dataset(data, progress, **options), ensemble.classes)
        for line in dataset.readings:
            progress.note(line)
        unsuited = check_units(ensemble.scale, dataset.records, dataset.facts)
        find_subgroups(dataset)
        named = run_folder.read_rows(Path(run).expanduser() / "split.csv")
        overlap = find_overlap(dataset, description, seen, named, same_patients)
        for line in describe_skipped(dataset.skipped):
            progress.note(line)
        rows, left_out = np.flatnonzero(~overlap.left_out), np.flatnonzero(overlap.left_out)
        votes = ensemble.votes([dataset.records[row].path for row in rows.tolist()], progress)
        predictions = Predictions.of(ensemble, rows, votes)
        metrics = assess(dataset, predictions, ensemble, None)
        metrics["left_out"] = overlap.counts
        metrics["warnings"] += overlap.warnings + [f"{warning}." for warning in unsuited]
        if folder is not None:
            parts = {"test": rows, "left out": left_out}
            description = {
                **records.without_paths(description),
                "external": records.describe_data(dataset, options, parts),
            }
            split = Split(rows[:0], rows[:0], rows, left_out, dataset.groups)
            with staged(folder, "evaluation", progress) as staging:
                save_csv(staging / "split.csv", records.split_rows(dataset, Usage(split, {}), {}))
                report, judges = Results(description, metrics, []), [(ensemble, rows)]
                save_csv(
                    staging / "predictions.csv", records.prediction_rows(dataset, predictions, {})
                )
                save_pages(staging, report, dataset, predictions, judges, progress)
                run_folder.save_json(staging / "metrics.json", metrics)
                run_folder.save_json(staging / "evaluation.json", description)
    return metrics


def _in_classes(dataset: Dataset, classes: tuple[str, ...]) -> Dataset:
    """Number the labels as the run does. The data may lack some of its classes."""
    known = {fold_text(name): position for position, name in enumerate(classes)}
    if unknown := [name for name in dataset.classes if fold_text(name) not in known]:
        raise JaxmedError(
            f"the run has no class {listing(unknown)}, only {listing(classes)}:"
            " match them with --rename OLD=NEW, or leave one out with --rename OLD="
        )
    positions = np.array([known[fold_text(name)] for name in dataset.classes])
    return replace(dataset, classes=classes, labels=positions[dataset.labels])
