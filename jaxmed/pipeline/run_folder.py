"""Writing a run folder, and opening it again. docs/runs.md has the format."""

import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxmed.data import Dataset, Options
from jaxmed.data.sources.table import read_table
from jaxmed.errors import JaxmedError
from jaxmed.pipeline import inventory
from jaxmed.pipeline.ensemble import Ensemble
from jaxmed.pipeline.model import Blueprint, Model
from jaxmed.report import Run, save_csv
from jaxmed.training import Encoder
from jaxmed.training.checkpoints import load_arrays, save_arrays

FORMAT = 2


def save(
    folder: Path,
    ensemble: Ensemble,
    description: Mapping[str, Any],
    tables: Mapping[str, Sequence[Mapping[str, Any]]],
) -> None:
    owners: dict[Encoder, str] = {}
    arrays, models = {}, {}
    for name, model in ensemble.members.items():
        owner = owners.setdefault(model.encoder, name)
        trunk = model.trunk_arrays() if owner == name else {}
        arrays[name] = {"folds": model.arrays()} | ({"trunk": trunk} if trunk else {})
        models[name] = asdict(model.blueprint) | {"encoder": owner}
    save_arrays(folder / "model", jax.tree.map(np.asarray, arrays))
    for name, rows in tables.items():
        save_csv(folder / name, rows)
    head = {"format": FORMAT, **ensemble.describe(), "models": models}
    save_json(folder / "metrics.json", ensemble.metrics)
    save_json(folder / "run.json", head | dict(description))


def save_seen(folder: Path, dataset: Dataset, rows: np.ndarray) -> None:
    """Keep thumbnails of the images that the model was fitted on, to know their copies by."""
    np.save(folder / "seen.npy", np.stack([dataset.facts[row].thumbnail for row in rows]))


def save_json(file: Path, content: Mapping[str, Any]) -> None:
    file.write_text(json.dumps(content, indent=2, allow_nan=False, default=_plain) + "\n")


def _plain(setting: Any) -> Any:
    """Write a NumPy number as a number, and a recipe or an optimizer by its name."""
    if isinstance(setting, np.generic):
        return setting.item()
    return getattr(setting, "__name__", None) or str(setting)


def load(run: str | Path) -> Ensemble:
    with _opened(run) as (folder, description):
        if changed := inventory.changed(folder, description, "model/"):
            raise JaxmedError(f"the run in {folder} is damaged: {changed[0]} is changed or missing")
        arrays = load_arrays(folder / "model")
        members: dict[str, Model] = {}
        for name, saved in description["models"].items():
            owner, blueprint = members.get(saved.pop("encoder")), Blueprint(**saved)
            encoder = owner.encoder if owner else blueprint.encoder(arrays[name].get("trunk"))
            members[name] = Model.from_arrays(blueprint, encoder, arrays[name]["folds"])
        metrics = json.loads((folder / "metrics.json").read_bytes())
        return Ensemble.restore(description, members, metrics)


def load_origin(run: str | Path) -> tuple[dict[str, Any], np.ndarray | None]:
    """Return ``run.json``, and the thumbnails unless the run was passed on without them."""
    with _opened(run) as (folder, description):
        return description, np.load(file) if (file := folder / "seen.npy").exists() else None


def read_settings(run: str | Path) -> dict[str, Any]:
    with _opened(run) as (_, description):
        return description["settings"]


def read_report(run: str | Path) -> Run:
    """Read what a report is made from."""
    with _opened(run) as (folder, description):
        metrics = json.loads((folder / "metrics.json").read_bytes())
        return Run(description, metrics, read_rows(folder / "trials.csv"))


def read_rows(file: Path) -> list[dict[str, str]]:
    """Read a result's CSV file as any sheet of the user's, since they may have saved it again.

    A result that was passed on without the file has no rows.
    """
    columns = read_table(file, Options()).columns if file.is_file() else {}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


@contextmanager
def _opened(run: str | Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Yield the folder and its ``run.json``. Whatever then fails is called damage."""
    folder = Path(run).expanduser()
    if not (folder / "run.json").is_file():
        reason = "it has no run.json" if folder.exists() else "it does not exist"
        raise JaxmedError(f"{folder} is not a run: {reason}")
    try:
        description = json.loads((folder / "run.json").read_bytes())
        if description["format"] > FORMAT:
            raise JaxmedError(
                f"{folder} has format {description['format']}, from a newer jaxmed: upgrade"
            )
        yield folder, description
    except JaxmedError:
        raise
    except shutil.Error as error:  # Orbax reads a copy. Each fault is a source, a copy and a cause.
        raise JaxmedError(
            f"cannot copy the model in {folder} to {tempfile.gettempdir()}, to open it"
            f" ({error.args[0][0][2]}): make room there, or set TMPDIR"
        ) from error
    except Exception as error:  # Orbax reports unreadable arrays as a bare Exception.
        cause = str(error).partition("\n")[0][:200]
        raise JaxmedError(
            f"the run in {folder} is damaged: {type(error).__name__}: {cause}"
        ) from error
