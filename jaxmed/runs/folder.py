"""Writing a run folder, and opening it again. docs/runs.md has the format."""

import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import jax
import msgspec
import numpy as np

from jaxmed.data import Augmentation, Dataset, Options
from jaxmed.data.sources.table import read_table
from jaxmed.data.transforms.scale import Scale
from jaxmed.errors import JaxmedError
from jaxmed.introspection import as_plain
from jaxmed.learning import INPUTS, LEARNERS, Architecture, Fitted, Input
from jaxmed.learning.ensemble import Ensemble
from jaxmed.learning.inputs import build_input
from jaxmed.learning.learners import find_learner
from jaxmed.learning.model import Model
from jaxmed.models import Trunk, Weights, get_weights, set_weights
from jaxmed.report import Results
from jaxmed.runs.schema import FORMAT, READERS, SavedModel, SavedRun, SavedScale
from jaxmed.storage import inventory
from jaxmed.storage.checkpoints import load_arrays, save_arrays
from jaxmed.targets import TARGETS


def save_run(folder: Path, ensemble: Ensemble, task: str, origin: Mapping[str, Any]) -> None:
    """Write the model and its metrics. ``origin`` is what ``records.describe`` says of the run."""
    _check_restores(ensemble)
    owners, arrays, models = dict[Input, str](), dict[str, Any](), {}
    for name, model in ensemble.members.items():
        owner, trunk = owners.setdefault(model.input, name), model.input.trunk
        arrays[name] = {"folds": {str(n): own for n, own in enumerate(model.fitted.parameters)}}
        if trunk is not None and owner == name:
            arrays[name]["trunk"] = get_weights(trunk)
        models[name] = _saved_model(model, owner)
    scale = ensemble.scale
    saved = SavedRun(
        task=task,
        scale=SavedScale(scale.white, [*scale.knots], [*scale.greys], scale.own_share),
        alone={name: asdict(ensemble.alone[name]) for name in ensemble.members},
        models=models,
        **origin,
    )
    own = {"format": FORMAT, **ensemble.target.describe(), **asdict(ensemble.rule)}
    save_arrays(folder / "model", jax.tree.map(np.asarray, arrays))
    save_json(folder / "metrics.json", ensemble.metrics)
    save_json(folder / "run.json", own | msgspec.to_builtins(saved, enc_hook=as_plain))


def load_run(run: str | Path) -> Ensemble:
    """Open the ensemble of a run folder of any released format."""
    with _opened(run) as (folder, document):
        if changed := inventory.changed(folder, document, "model/"):
            raise JaxmedError(f"the run in {folder} is damaged: {changed[0]} is changed or missing")
        saved, arrays = msgspec.convert(document, SavedRun), load_arrays(folder / "model")
        _check_registered(saved)
        target, members = TARGETS[saved.task].restore(document), dict[str, Model]()
        for name, model in saved.models.items():
            architecture, folds = _architecture(name, model), arrays[name]["folds"]
            owner = members.get(model.encoder)
            own = owner.input if owner else _input(architecture, arrays[name].get("trunk"))
            fitted = Fitted([folds[str(number)] for number in range(len(folds))])
            members[name] = Model(architecture, target, own, model.shape, fitted)
        return Ensemble(
            target,
            members,
            msgspec.convert(document, target.rule),
            {name: msgspec.convert(rule, target.rule) for name, rule in saved.alone.items()},
            Scale(**msgspec.structs.asdict(saved.scale)),
            json.loads((folder / "metrics.json").read_bytes()),
        )


def save_seen(folder: Path, dataset: Dataset, rows: np.ndarray) -> None:
    """Keep thumbnails of the images that the model was fitted on, to know their copies by."""
    np.save(folder / "seen.npy", np.stack([dataset.facts[row].thumbnail for row in rows]))


def save_json(file: Path, content: Mapping[str, Any]) -> None:
    file.write_text(json.dumps(content, indent=2, allow_nan=False, default=as_plain) + "\n")


def load_origin(run: str | Path) -> tuple[dict[str, Any], np.ndarray | None]:
    """Return ``run.json``, and the thumbnails unless the run was passed on without them."""
    with _opened(run) as (folder, description):
        return description, np.load(file) if (file := folder / "seen.npy").exists() else None


def read_settings(run: str | Path) -> dict[str, Any]:
    with _opened(run) as (_, description):
        return description["settings"]


def read_report(run: str | Path) -> Results:
    """Read what a report is made from."""
    with _opened(run) as (folder, description):
        metrics = json.loads((folder / "metrics.json").read_bytes())
        return Results(description, metrics, read_rows(folder / "trials.csv"))


def read_rows(file: Path) -> list[dict[str, str]]:
    """Read a result's CSV file as any sheet of the user's, since they may have saved it again.

    A result that was passed on without the file has no rows.
    """
    columns = read_table(file, Options()).columns if file.is_file() else {}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _check_registered(saved: SavedRun) -> None:
    named: list[tuple[str, Any, Any]] = [("task", saved.task, TARGETS)]
    for model in saved.models.values():
        named += [("input", model.input, INPUTS), ("learner", model.learner, LEARNERS)]
    for kind, name, registry in named:
        if name is not None and name not in registry:
            raise JaxmedError(
                f"unknown {kind} {name!r}: import the module that adds it, or use --import FILE.py"
            )


def _check_restores(ensemble: Ensemble) -> None:
    """A user's target or rule that opened as something else would give other answers in silence."""
    target, rule = ensemble.target, ensemble.rule
    fault = (
        f"{type(target).__name__} would not open as it was saved. Its `rule` must be the type that"
        " `calibrate` returns, with each field annotated by its exact type, and all fields must be"
        " numbers, text, lists or dataclasses of those"
    )
    try:
        again = msgspec.convert(as_plain(rule), target.rule)
        described = target.restore(as_plain(target.describe())).describe()
    except (msgspec.ValidationError, TypeError) as error:
        raise JaxmedError(f"{fault}: {error}") from error
    pairs = [(again, rule), (described, target.describe())]
    is_alike = (type(again), type(again.combiner)) == (type(rule), type(rule.combiner))
    if not (is_alike and all(as_plain(one) == as_plain(other) for one, other in pairs)):
        raise JaxmedError(fault)


def _saved_model(model: Model, encoder: str) -> SavedModel:
    own = model.architecture
    return SavedModel(
        trunk=own.trunk,
        reading=own.reading,
        network=own.network,
        image_size=own.image_size,
        shape=model.shape,
        hyperparameters=as_plain(own.fixed),
        preprocessing=as_plain(own.preprocessing),
        views=own.views,
        augmentation=asdict(own.augmentation),
        encoder=encoder,
        input=own.input,
        learner=own.learner,
    )


def _architecture(name: str, saved: SavedModel) -> Architecture:
    changes: Any = {
        n: tuple(v) if isinstance(v, list) else v for n, v in saved.augmentation.items()
    }
    return Architecture(
        name=name,
        trunk=saved.trunk,
        reading=saved.reading,
        network=saved.network,
        image_size=saved.image_size,
        preprocessing=saved.preprocessing,
        augmentation=Augmentation(**changes),
        views=saved.views,
        fixed=saved.hyperparameters,
        input=saved.input,
        learner=saved.learner,
    )


def _input(architecture: Architecture, weights: Weights | None) -> Input:
    """Build a member's input, around the saved ``weights`` of its frozen trunk if it has one."""
    learner, trunk = find_learner(architecture), None
    if architecture.trunk and weights:
        trunk, _ = learner.divide(architecture, Trunk(architecture.trunk, rngs=None))
    return build_input(architecture, trunk and set_weights(trunk, jax.device_put(weights)))


@contextmanager
def _opened(run: str | Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Yield the folder and its ``run.json``, as the newest format. Any failure is called damage."""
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
        yield folder, READERS[description["format"]](description)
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
