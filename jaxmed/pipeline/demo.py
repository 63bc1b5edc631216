"""The whole job on images that the package draws itself."""

import shutil
import tempfile
from pathlib import Path

from jaxmed.data import write_phantoms
from jaxmed.pipeline.classifier import Classifier
from jaxmed.pipeline.fitting import fit
from jaxmed.progress import SILENT, Progress


def run_demo(
    out: Path, *, overwrite: bool = False, weights: Path | None = None, progress: Progress = SILENT
) -> Classifier:
    """Fit WOAENet on phantoms at the quick budget, and leave them in ``out/phantoms``."""
    progress.note("The demo's images are synthetic. Its accuracy says nothing about real patients.")
    with tempfile.TemporaryDirectory() as scratch:
        manifest = write_phantoms(Path(scratch))
        classifier = fit(
            manifest,
            "woaenet",
            budget="quick",
            out=out,
            overwrite=overwrite,
            weights=weights,
            progress=progress,
        )
        shutil.copytree(scratch, out.expanduser() / "phantoms", dirs_exist_ok=True)
    return classifier
