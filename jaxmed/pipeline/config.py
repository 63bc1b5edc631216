"""A run's settings as a TOML file. docs/extending.md has the format."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from jaxmed.errors import JaxmedError
from jaxmed.introspection import as_plain
from jaxmed.optim import OPTIMIZERS, optimizer_name
from jaxmed.options import DataOptions, options_of
from jaxmed.pipeline.settings import Settings
from jaxmed.plugins import is_reference
from jaxmed.recipes import Member
from jaxmed.recipes.custom import custom_recipe, member_table, read_table
from jaxmed.validation import TomlTable, field_types

SETTINGS = field_types(Settings)
READING = options_of(DataOptions)
DATA = {name: kind for name, kind in field_types(DataOptions).items() if READING[name].in_toml}
# Members that are spelt out have had these applied to them.
IN_MEMBERS = ("recipe", "fine_tune", "optimizer", "population", "generations", "image_size")


def resolve(given: TomlTable) -> tuple[Settings, dict[str, Any]]:
    """Return a run's settings, and the keywords for reading its data.

    Args:
        given: Any keywords of ``fit``. They beat the file that ``config`` names, except that a
            setting of None counts as not given.
    """
    chosen = {name: given[name] for name in SETTINGS if given.get(name) is not None}
    options = {name: value for name, value in given.items() if name in READING}
    if given.get("config") is None:
        return Settings(**chosen), options
    file = Path(given["config"]).expanduser()
    try:
        if not (table := msgspec.toml.decode(file.read_text("utf-8-sig"))):
            raise JaxmedError("it has no settings")
        own = read_table(table, SETTINGS | {"members": Mapping[str, dict], "data": dict})
        reading = read_table(own.pop("data", {}), DATA, "data")
        if "members" in own:
            if "recipe" in own | chosen:
                raise JaxmedError("it has members of its own, so no recipe can be named too")
            own["recipe"] = custom_recipe(own.pop("members"))
        for values, name in [(own, "recipe"), (own, "optimizer"), (reading, "labels")]:
            if name in values and (name == "labels" or is_reference(str(values[name]))):
                values[name] = str(file.parent / Path(values[name]).expanduser())
        return Settings(**own | chosen), reading | options
    except UnicodeDecodeError as error:
        raise JaxmedError(f"{file} is not UTF-8: save it as that") from error
    except (JaxmedError, msgspec.DecodeError) as error:
        raise JaxmedError(f"{file}: {error}") from error
    except OSError as error:
        raise JaxmedError(f"cannot read {file}: {error.strerror}") from error


def save_config(
    file: Path, settings: Settings, members: Sequence[Member], options: TomlTable
) -> None:
    """Spell every member out, so that the file repeats the run whatever becomes of its recipe."""
    data = {name: value for name, value in options.items() if name in DATA and name != "labels"}
    if isinstance(labels := options.get("labels"), str | Path):
        data["labels"] = Path(labels).expanduser().absolute()
    content = {name: value for name, value in vars(settings).items() if name not in IN_MEMBERS}
    content |= {
        "positive": np.ravel(settings.positive).astype(str).tolist(),
        "data": data,
        "members": {one.name: member_table(_anchored(one)) for one in members},
    }
    file.write_bytes(msgspec.toml.encode(_without_none(as_plain(content))))


def _without_none(value: Any) -> Any:
    """TOML has no null, so a key whose value is None is left out, and an item is spelt out."""
    if isinstance(value, dict):
        return {key: _without_none(one) for key, one in value.items() if one is not None}
    if isinstance(value, list):
        return [*map(_without_none, value)]
    return "None" if value is None else value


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
