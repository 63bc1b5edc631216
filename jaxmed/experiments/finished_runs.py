"""The curves of a comparison that need not be computed again."""

import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from jaxmed.errors import JaxmedError, listing
from jaxmed.experiments.runner import CurveStore
from jaxmed.storage import journal
from jaxmed.storage.folders import journal_folder

FILE = "curves.npz"


@contextmanager
def finished_runs(
    folder: Path | None, job: Mapping[str, Any], names: Mapping[Any, str], overwrite: bool
) -> Iterator[CurveStore]:
    """Yield the curves of an interrupted comparison, or of a finished one that is extended."""
    place = folder and journal_folder(folder, "comparison")
    with journal.open_journal(place, job, "--overwrite", overwrite) as kept:
        curves, autosave = kept.get() or {}, journal.Autosave(kept, times=4)
        if folder is not None and (folder / FILE).is_file() and not overwrite:
            curves |= _extended(folder, job, {*names.values()})

        def keep(name: str, best: np.ndarray) -> None:
            curves[name] = best
            if autosave.is_due:
                autosave.put(curves)

        try:
            yield CurveStore(names, curves, keep)
        except BaseException:
            kept.put(curves or None)
            raise


def save_curves(folder: Path, job: Mapping[str, Any], curves: Mapping[str, np.ndarray]) -> None:
    stacked = np.stack([*curves.values()])
    np.savez_compressed(folder / FILE, job=json.dumps(job), names=[*curves], best=stacked)


def _extended(folder: Path, job: Mapping[str, Any], wanted: set[str]) -> dict[str, np.ndarray]:
    """No result may be lost or changed, and there must be something to add."""
    try:
        with np.load(folder / FILE) as saved:
            curves = dict(zip(saved["names"].tolist(), saved["best"], strict=True))
            changed = journal.differences(json.loads(str(saved["job"])), job)
    except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile) as error:
        raise JaxmedError(f"{folder / FILE} is damaged: --overwrite starts again") from error
    if not changed and curves.keys() < wanted:
        return curves
    dropped = sorted({name.partition(" ")[0] for name in curves.keys() - wanted})
    reason = f", whose runs of {listing(dropped, 3)} this one drops or changes" if dropped else ""
    reason = f", which differs in {listing(changed, 3)}" if changed else reason
    raise JaxmedError(
        f"{folder} already holds a comparison{reason}: choose another, or --overwrite"
    )
