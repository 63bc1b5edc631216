"""External validation: a saved run on labelled images from elsewhere."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from jaxmed.data import Data, Dataset, Split, describe_skipped, find_known, fold_text, read_dataset
from jaxmed.data.scaling import check_units
from jaxmed.errors import JaxmedError, listing
from jaxmed.pipeline import records, run_folder
from jaxmed.pipeline.assessing import Predictions, assess
from jaxmed.pipeline.output import claimed, staged
from jaxmed.pipeline.pages import save_pages
from jaxmed.progress import SILENT, Progress
from jaxmed.report import Run, save_csv


def evaluate(
    run: str | Path,
    data: Data,
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    progress: Progress = SILENT,
    **options: Any,
) -> dict[str, Any]:
    """Test a run on other labelled images, and return the metrics. Classes are matched by name.

    Images that the run was fitted on, their copies, and the rest of their patients are left out.

    Args:
        out: The folder for the metrics, the predictions and the pages. Without one, none is saved.
        options: How to read the data, as in ``fit``.
    """
    with claimed(out, "evaluation", overwrite) as folder:
        ensemble, (description, seen) = run_folder.load(run), run_folder.load_origin(run)
        dataset = _in_classes(read_dataset(data, progress, **options), ensemble.classes)
        unsuited = check_units(ensemble.scale, dataset.records, dataset.facts)
        thumbnails = [facts.thumbnail for facts in dataset.facts]
        known = np.zeros(len(dataset), bool) if seen is None else find_known(seen, thumbnails)
        tainted = np.isin(dataset.groups, dataset.groups[known])
        if tainted.all():
            raise JaxmedError("the run was fitted on all of these images or their patients")
        for line in describe_skipped(dataset.skipped):
            progress.note(line)
        rows, left_out = np.flatnonzero(~tainted), np.flatnonzero(tainted)
        votes = ensemble.votes([dataset.records[row].path for row in rows.tolist()], progress)
        predictions = Predictions.of(ensemble, rows, votes)
        counts = {"fitted_on": int(known.sum()), "same_patient": int((tainted & ~known).sum())}
        metrics = assess(dataset, predictions, ensemble, None)
        metrics["left_out"] = counts
        metrics["warnings"] += unsuited
        if seen is None:
            metrics["warnings"].append(
                "The run has no seen.npy, so images that it was fitted on could not be left out."
            )
        if len(left_out):
            metrics["warnings"].append(
                f"Left out: {counts['fitted_on']} images that the run was fitted on or copies of"
                f" them, and {counts['same_patient']} more of the same patients."
            )
        if folder is not None:
            parts = {"test": rows, "left out": left_out}
            description = {
                **description,
                "external": records.describe_data(dataset, options, parts),
            }
            split = Split(rows[:0], rows[:0], rows, left_out, dataset.groups)
            with staged(folder, "evaluation") as staging:
                save_csv(staging / "split.csv", records.split_rows(dataset, split, {}))
                report, judges = Run(description, metrics, []), [(ensemble, rows)]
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
