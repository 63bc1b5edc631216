"""Writing a run folder, and opening it again. docs/runs.md has the format."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxmed.errors import JaxmedError
from jaxmed.pipeline.classifier import Classifier
from jaxmed.pipeline.model import Blueprint, Model
from jaxmed.report import save_csv

FORMAT = 1


def save(
    folder: Path,
    classifier: Classifier,
    description: Mapping[str, Any],
    tables: Mapping[str, Sequence[Mapping[str, Any]]],
) -> None:
    import orbax.checkpoint as ocp

    arrays = {name: model.arrays() for name, model in classifier.members.items()}
    with ocp.StandardCheckpointer() as checkpointer:
        checkpointer.save(folder.absolute() / "model", jax.tree.map(np.asarray, arrays))
    for name, rows in tables.items():
        save_csv(folder / name, rows)
    models = {name: asdict(model.blueprint) for name, model in classifier.members.items()}
    run = {"format": FORMAT, "classes": classifier.classes, "models": models, **description}
    for name, content in [("metrics.json", classifier.metrics), ("run.json", run)]:
        text = json.dumps(content, indent=2, allow_nan=False, default=_plain)
        (folder / name).write_text(text + "\n")


def _plain(setting: Any) -> Any:
    """Write a NumPy number as a number, and a recipe or an optimizer by its name."""
    if isinstance(setting, np.generic):
        return setting.item()
    return getattr(setting, "__name__", None) or str(setting)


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
