"""A run's settings as a TOML file. docs/extending.md has the format."""

import sys
import tomllib
import typing
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from jaxmed.data import Options
from jaxmed.errors import JaxmedError
from jaxmed.optim import OPTIMIZERS, optimizer_name
from jaxmed.pipeline.settings import Settings
from jaxmed.plugins import is_reference
from jaxmed.recipes import Member
from jaxmed.recipes.custom import Table, custom_recipe
from jaxmed.recipes.tables import read_fields, to_table

SETTINGS = typing.get_type_hints(Settings) | {"members": Mapping[str, Table], "data": Table}
SETTINGS["positive"] = str | int | Sequence[str | int]
DATA = typing.get_type_hints(Options) | {"labels": str}
del DATA["groups"]  # Arrays have no place in a file.


def resolve(
    config: str | Path | None, given: Table, options: Table
) -> tuple[Settings, dict[str, Any]]:
    """Return a run's settings and how to read its data. What is ``given`` beats the file."""
    given = {name: value for name, value in given.items() if value is not None}
    if config is None:
        return Settings(**given), dict(options)
    file = Path(config).expanduser()
    try:
        if not (table := tomllib.loads(file.read_text("utf-8-sig"))):
            raise JaxmedError("it has no settings")
        own = read_fields(SETTINGS, table, "", {})
        own.pop("data", None)
        reading = read_fields(DATA, table.get("data", {}), "data", {})
        if own.pop("members", None) is not None:
            if "recipe" in own | given:
                raise JaxmedError("it has members of its own, so no recipe can be named too")
            own["recipe"] = custom_recipe(table["members"])
        for values, name in [(own, "recipe"), (own, "optimizer"), (reading, "labels")]:
            if name in values and (name == "labels" or is_reference(str(values[name]))):
                values[name] = str(file.parent / Path(values[name]).expanduser())
        return Settings(**own | given), reading | dict(options)
    except UnicodeDecodeError as error:
        raise JaxmedError(f"{file} is not UTF-8: save it as that") from error
    except (JaxmedError, tomllib.TOMLDecodeError) as error:
        raise JaxmedError(f"{file}: {error}") from error
    except OSError as error:
        raise JaxmedError(f"cannot read {file}: {error.strerror}") from error


def save_config(file: Path, settings: Settings, members: Sequence[Member], options: Table) -> None:
    """Spell every member out, so that the file repeats the run whatever becomes of its recipe."""
    import tomli_w

    names = ("budget", "seed", "folds", "baselines", "schedule", "precision")
    data = {name: value for name, value in options.items() if name in DATA and name != "labels"}
    if isinstance(labels := options.get("labels"), str | Path):
        data["labels"] = Path(labels).expanduser().absolute()
    tables = {one.name: vars(_anchored(one)) | {"name": None} for one in members}
    content = {name: getattr(settings, name) for name in names}
    content |= {
        "positive": np.ravel(settings.positive).astype(str).tolist(),
        "data": data,
        "members": tables,
    }
    file.write_text(tomli_w.dumps(to_table(content)), "utf-8")


def _anchored(member: Member) -> Member:
    """Name its optimizer in a way that holds from any folder."""
    name = member.search.optimizer
    if not isinstance(name, str):
        kind, name = name, optimizer_name(name)
        if OPTIMIZERS.get(name) is not kind and not kind.__module__.startswith("evosax."):
            module = sys.modules.get(kind.__module__)
            name = f"{getattr(module, '__file__', 'its_file.py')}:{kind.__name__}"
    if is_reference(name):
        name = str(Path(name).expanduser().absolute())
    return replace(member, search=replace(member.search, optimizer=name))
