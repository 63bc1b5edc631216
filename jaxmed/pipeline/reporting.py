"""One report that sets several runs side by side."""

import functools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxmed.data import fold_text
from jaxmed.errors import JaxmedError
from jaxmed.evaluation import compare_with
from jaxmed.report import REPORT_START, Results, save_report
from jaxmed.runs.folder import read_report, read_rows
from jaxmed.runs.records import without_paths
from jaxmed.storage.folders import begins_with, prepare_file, whole_file


def write_report(folders: Sequence[Path], out: Path) -> None:
    """Report on runs and evaluations. Any that tested the first's images is paired with it."""
    prepare_file(out, functools.partial(begins_with, REPORT_START))
    names = [folder.resolve().name for folder in folders]
    if len({*names}) < len(names):
        names = [f"{number}: {name}" for number, name in enumerate(names, 1)]
    runs = [
        run._replace(name=name, description=without_paths(run.description))
        for run, name in zip(map(_read, folders), names, strict=True)
    ]
    comparisons = _compare(runs, folders) if len(runs) > 1 and "accuracy" in runs[0].metrics else {}
    with whole_file(out) as draft:
        save_report(runs, draft, comparisons=comparisons)


def _compare(runs: Sequence[Results], folders: Sequence[Path]) -> dict[str, Any]:
    first, *others = (_outcomes(folder / "predictions.csv") for folder in folders)
    paired = {
        run.name: own.right
        for run, own in zip(runs[1:], others, strict=True)
        if run.data["fingerprint"] == runs[0].data["fingerprint"]
        and "accuracy" in run.metrics
        and own.paths == first.paths
        and len(own.paths) == run.metrics["images"]
    }
    return compare_with(first.right, paired, first.groups) if paired else {}


class _Outcomes(NamedTuple):
    paths: list[str]
    groups: np.ndarray
    right: np.ndarray


def _outcomes(file: Path) -> _Outcomes:
    """Read a test's predictions in the order of their paths. There are none if it is not there."""
    rows = [r for r in read_rows(file) if r.keys() >= {"path", "group", "label", "predicted"}]
    rows.sort(key=lambda row: row["path"])
    return _Outcomes(
        [row["path"] for row in rows],
        np.array([fold_text(row["group"]) or row["path"] for row in rows]),
        np.array([row["label"] == row["predicted"] for row in rows]),
    )


def _read(folder: Path) -> Results:
    if not (folder / "evaluation.json").is_file():
        return read_report(folder)
    try:
        files = (folder / name for name in ("evaluation.json", "metrics.json"))
        description, metrics = (json.loads(file.read_bytes()) for file in files)
    except ValueError as error:
        raise JaxmedError(f"the evaluation in {folder} is damaged: {error}") from error
    return Results(description, metrics, [])
