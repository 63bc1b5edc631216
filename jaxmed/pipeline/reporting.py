"""One report that sets several runs side by side."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jaxmed.data import fold_text
from jaxmed.errors import JaxmedError
from jaxmed.evaluation import compare_with
from jaxmed.pipeline.output import prepare_file
from jaxmed.pipeline.run_folder import read_report, read_rows
from jaxmed.report import REPORT_START, Run, save_report


def write_report(folders: Sequence[Path], out: Path) -> None:
    """Report on runs and evaluations. Any that tested the first's images is paired with it."""
    prepare_file(out, [REPORT_START])
    names = [folder.resolve().name for folder in folders]
    if len({*names}) < len(names):
        names = [f"{number}: {name}" for number, name in enumerate(names, 1)]
    runs = [_read(folder)._replace(name=name) for folder, name in zip(folders, names, strict=True)]
    first, *others = (read_rows(folder / "predictions.csv") for folder in folders)

    def tested(run: Run, rows: list[dict[str, str]]) -> object:
        return run.data["fingerprint"], [row["path"] for row in rows]

    def right(rows: list[dict[str, str]]) -> np.ndarray:
        return np.array([row["label"] == row["predicted"] for row in rows])

    paired = {
        run.name: right(rows)
        for run, rows in zip(runs[1:], others, strict=True)
        if tested(run, rows) == tested(runs[0], first)
    }
    groups = np.array([fold_text(row["group"]) or row["path"] for row in first])
    save_report(runs, out, comparisons=compare_with(right(first), paired, groups) if paired else {})


def _read(folder: Path) -> Run:
    if not (folder / "evaluation.json").is_file():
        return read_report(folder)
    try:
        files = (folder / name for name in ("evaluation.json", "metrics.json"))
        description, metrics = (json.loads(file.read_bytes()) for file in files)
    except ValueError as error:
        raise JaxmedError(f"the evaluation in {folder} is damaged: {error}") from error
    return Run(description, metrics, [])
