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
from jaxmed.recipes import Budget, Member, Recipe, like
from jaxmed.recipes.tables import from_table, read_fields, to_table

Table = Mapping[str, Any]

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
        table = tomllib.loads(file.read_text("utf-8-sig"))
        own = read_fields(SETTINGS, table, "", {})
        own.pop("data", None)
        reading = read_fields(DATA, table.get("data", {}), "data", {})
        if own.pop("members", None) is not None:
            if "recipe" in own | given:
                raise JaxmedError("it has members of its own, so no recipe can be named too")
            own["recipe"] = _recipe(table["members"])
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


def _recipe(tables: Mapping[str, Table]) -> Recipe:
    def custom(budget: Budget) -> tuple[Member, ...]:
        return tuple(_member(name, dict(table), budget) for name, table in tables.items())

    return custom


def _member(name: str, table: dict[str, Any], budget: Budget) -> Member:
    """``fixed`` and ``space`` add to those of the member that it is like, and oust each other."""
    where, hints = f"members.{name}", typing.get_type_hints(Member) | {"like": str}
    read_fields(
        hints, {key: table[key] for key in table if key == "like" or key not in hints}, where, {}
    )
    base = like(table.pop("like"), budget) if "like" in table else None
    member = from_table(Member, table | {"name": name}, where, base)
    if both := table.get("fixed", {}).keys() & table.get("space", {}):
        raise JaxmedError(f"{where} has {min(both)} both fixed and in its space")
    if base is None or base.network != member.network:
        return replace(member, **{part: {} for part in ("fixed", "space") if part not in table})  # type: ignore[arg-type]

    def merged(part: str, other: str) -> dict[str, Any]:
        values = {} if table.get(part) == {} else {**getattr(base, part), **getattr(member, part)}
        return {key: value for key, value in values.items() if key not in table.get(other, {})}

    return replace(member, fixed=merged("fixed", "space"), space=merged("space", "fixed"))
