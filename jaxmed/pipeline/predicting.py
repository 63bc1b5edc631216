"""A saved run's predictions, as a CSV file."""

import sys
from collections.abc import Sequence
from pathlib import Path

from jaxmed.errors import JaxmedError
from jaxmed.pipeline.run_folder import load
from jaxmed.progress import SILENT, Progress
from jaxmed.report import save_csv, write_csv


def write_predictions(
    run: Path, inputs: Sequence[Path], out: Path | None, progress: Progress = SILENT
) -> None:
    """Write to ``out``, or to standard output. Only earlier predictions are ever replaced."""
    if out is not None and out.is_dir():
        raise JaxmedError(f"{out} is a folder: name a CSV file")
    if out is not None and out.is_file():
        with out.open("rb") as old:
            if not b"path,predicted,p_".startswith(old.read(17)):
                raise JaxmedError(f"{out} exists and is not an earlier output: choose another name")
    rows = load(run).predict_rows(inputs, progress)
    if out is None:
        write_csv(sys.stdout, rows)
        return
    out.parent.mkdir(parents=True, exist_ok=True)
    save_csv(out, rows)
    progress.note(f"Wrote {len(rows)} predictions to {out}")
