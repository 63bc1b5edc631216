"""A saved run's predictions, as a CSV file."""

import sys
from collections.abc import Sequence
from pathlib import Path

from jaxmed.data import list_images
from jaxmed.errors import JaxmedError, listing
from jaxmed.pipeline.run_folder import load
from jaxmed.progress import SILENT, Progress
from jaxmed.report import save_csv, write_csv


def write_predictions(
    run: Path,
    inputs: Sequence[Path],
    out: Path | None,
    progress: Progress = SILENT,
    path_column: str | None = None,
) -> None:
    """Write to ``out``, or to standard output. Only earlier predictions are ever replaced."""
    if out is not None and out.is_dir():
        raise JaxmedError(f"{out} is a folder: name a CSV file")
    if out is not None and out.is_file():
        with out.open("rb") as old:
            if not b"path,predicted,p_".startswith(old.read(17)):
                raise JaxmedError(f"{out} exists and is not an earlier output: choose another name")
    rows = load(run).predict_rows(list_images(*inputs, path_column=path_column), progress)
    if not rows:
        raise JaxmedError(f"there are no images in {listing(inputs, 3)}")
    if out is None:
        write_csv(sys.stdout, rows)
        return
    out.parent.mkdir(parents=True, exist_ok=True)
    save_csv(out, rows)
    progress.note(f"Wrote {len(rows)} predictions to {out}")
