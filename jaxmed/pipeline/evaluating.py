"""External validation: a saved run on labelled images from elsewhere."""

from pathlib import Path
from typing import Any

import numpy as np

from jaxmed.data import Data, Split, describe_skipped, read_dataset
from jaxmed.data.audit.overlap import find_overlap
from jaxmed.data.audit.subgroups import find_subgroups
from jaxmed.data.transforms.scaling import check_units
from jaxmed.progress import SILENT, Progress, as_progress
from jaxmed.report import Results, save_csv
from jaxmed.runs import records
from jaxmed.runs.folder import load_origin, load_run, read_rows, save_json
from jaxmed.runs.pages import save_pages
from jaxmed.runs.usage import Usage
from jaxmed.storage.folders import claimed, staged
from jaxmed.targets.assessing import assess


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

    Example:
        >>> import tempfile
        >>> import jaxmed
        >>> from jaxmed.recipes import Member
        >>> from jaxmed.training import Stage
        >>> def tiny(budget):  # A recipe of one dense layer on 8 × 8 pixels.
        ...     small = {"image_size": 8, "fixed": {"units": 8}, "stages": (Stage(epochs=2),)}
        ...     return [Member(name="dense", network="dense-head", **small)]
        >>> images = np.random.default_rng(0).integers(256, size=(30, 8, 8), dtype=np.uint8)
        >>> with tempfile.TemporaryDirectory() as run:
        ...     _ = jaxmed.fit(images[:24], tiny, labels=[0, 1, 2] * 8, out=run)
        ...     jaxmed.evaluate(run, images[24:], labels=[0, 1, 2] * 2)["images"]
        6
    """
    progress = as_progress(progress)
    with claimed(out, "evaluation", overwrite) as folder:
        ensemble, (description, seen) = load_run(run), load_origin(run)
        dataset = ensemble.target.stratify(read_dataset(data, progress, **options))
        for line in dataset.readings:
            progress.note(line)
        unsuited = check_units(ensemble.scale, dataset.records, dataset.facts)
        find_subgroups(dataset)
        named = read_rows(Path(run).expanduser() / "split.csv")
        overlap = find_overlap(dataset, description, seen, named, same_patients)
        for line in describe_skipped(dataset.skipped):
            progress.note(line)
        rows, left_out = np.flatnonzero(~overlap.left_out), np.flatnonzero(overlap.left_out)
        votes = ensemble.votes([dataset.records[row].path for row in rows.tolist()], progress)
        predictions = ensemble.predictions(rows, votes)
        metrics = assess(ensemble.target, ensemble.rule, dataset, predictions, None)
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
                answers = records.prediction_rows(dataset, ensemble.target, predictions, {})
                save_csv(staging / "predictions.csv", answers)
                results = Results(description, metrics, [])
                save_pages(staging, results, dataset, predictions, [(ensemble, rows)], progress)
                save_json(staging / "metrics.json", metrics)
                save_json(staging / "evaluation.json", description)
    return metrics
