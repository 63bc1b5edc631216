"""The run folder: claiming one, writing it, and opening it again. docs/runs.md has the format."""

import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import jax
import numpy as np
from filelock import FileLock, Timeout

from jaxmed.errors import JaxmedError
from jaxmed.pipeline.classifier import Classifier
from jaxmed.pipeline.model import Blueprint, Model
from jaxmed.report import write_csv

FORMAT = 1
LOCK, STAGING = ".lock", ".staging"


@contextmanager
def claim(folder: Path, overwrite: bool) -> Iterator[None]:
    """Hold ``folder`` for one run. It must be new, empty, or a run that may be overwritten."""
    if folder.exists() and not folder.is_dir():
        raise JaxmedError(f"{folder} is a file, not a folder")
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout as error:
        raise JaxmedError(f"another run is writing to {folder}") from error
    try:
        with lock:
            if (folder / "run.json").exists():
                if not overwrite:
                    raise JaxmedError(
                        f"{folder} already holds a run: choose another folder, or --overwrite"
                    )
            elif {entry.name for entry in folder.iterdir()} - {LOCK, STAGING}:
                raise JaxmedError(f"{folder} is not empty and is not a run: choose another folder")
            yield
    finally:
        (folder / LOCK).unlink(missing_ok=True)
        if is_new:
            with suppress(OSError):
                folder.rmdir()


def save(
    folder: Path,
    classifier: Classifier,
    description: Mapping[str, Any],
    tables: Mapping[str, Sequence[Mapping[str, Any]]],
) -> None:
    """Write a run into a claimed folder. An older run stays whole until the new one is."""
    import orbax.checkpoint as ocp

    staging = folder.absolute() / STAGING
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir()
    arrays = {name: model.arrays() for name, model in classifier.members.items()}
    with ocp.StandardCheckpointer() as checkpointer:
        checkpointer.save(staging / "model", jax.tree.map(np.asarray, arrays))
    for name, rows in tables.items():
        with (staging / name).open("w", encoding="utf-8", newline="") as file:
            write_csv(file, rows)
    models = {name: asdict(model.blueprint) for name, model in classifier.members.items()}
    run = {"format": FORMAT, "classes": classifier.classes, "models": models, **description}
    for name, content in [("metrics.json", classifier.metrics), ("run.json", run)]:
        text = json.dumps(content, indent=2, allow_nan=False, default=lambda named: named.__name__)
        (staging / name).write_text(text + "\n")

    if (folder / "model").exists():
        (folder / "model").rename(staging / "replaced")
    for name in ["model", *tables, "metrics.json", "run.json"]:
        (staging / name).replace(folder / name)
    shutil.rmtree(staging)


def load(run: str | Path) -> Classifier:
    """Open a run folder. It needs no network, and runs on any device."""
    folder = Path(run).expanduser()
    if not (folder / "run.json").is_file():
        reason = "it has no run.json" if folder.exists() else "it does not exist"
        raise JaxmedError(f"{folder} is not a run: {reason}")
    import orbax.checkpoint as ocp

    try:
        description = json.loads((folder / "run.json").read_bytes())
        if description["format"] > FORMAT:
            raise JaxmedError(
                f"{folder} has format {description['format']}, from a newer jaxmed: upgrade"
            )
        with ocp.PyTreeCheckpointer() as checkpointer:
            arrays = checkpointer.restore(folder.absolute() / "model")
        members = {
            name: Model.from_arrays(Blueprint(**blueprint), arrays[name])
            for name, blueprint in description["models"].items()
        }
        metrics = json.loads((folder / "metrics.json").read_bytes())
        return Classifier(tuple(description["classes"]), members, metrics)
    except JaxmedError:
        raise
    except Exception as error:  # Orbax reports unreadable arrays as a bare Exception.
        cause = str(error).partition("\n")[0][:200]
        raise JaxmedError(
            f"the run in {folder} is damaged: {type(error).__name__}: {cause}"
        ) from error
