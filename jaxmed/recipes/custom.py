"""Members to and from the ``members`` tables of a TOML file."""

from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass, replace
from typing import Any, get_args, get_origin

from jaxmed.errors import JaxmedError, lookup
from jaxmed.learning.member import Budget, Member, Recipe
from jaxmed.recipes.registry import like
from jaxmed.search import Choice, Integer, Log, Real
from jaxmed.search.space import Dimension
from jaxmed.training import Stage
from jaxmed.validation import TomlTable, convert, field_types

DIMENSIONS = {"real": Real, "log": Log, "integer": Integer, "choice": Choice}


def custom_recipe(tables: Mapping[str, TomlTable]) -> Recipe:
    """Return the recipe that has a member for each table, under the table's name."""

    def custom(budget: Budget) -> tuple[Member, ...]:
        return tuple(_member(name, dict(table), budget) for name, table in tables.items())

    return custom


def member_table(member: Member) -> dict[str, Any]:
    """Return the fields of a member's table, with its search space as a user writes it."""
    space = {
        name: {type(one).__name__.lower(): getattr(one, "options", [*vars(one).values()])}
        for name, one in member.space.items()
    }
    return vars(member) | {"name": None, "space": space}


def read_table(table: Any, kinds: TomlTable, where: str = "", base: Any = None) -> dict[str, Any]:
    """Check and convert each value of a table, whose keys must be among those of ``kinds``.

    Args:
        where: The table's dotted name in its file, for errors.
        base: A dataclass whose fields complete the tables inside this one.
    """
    values = {}
    for key, value in convert(table, TomlTable, where).items():
        kind = lookup(kinds, key, f"{where} key".strip())
        values[key] = _read(value, kind, f"{where}.{key}".lstrip("."), getattr(base, key, None))
    return values


def _member(name: str, table: dict[str, Any], budget: Budget) -> Member:
    """``fixed`` and ``space`` add to those of the member that it is like, and oust each other."""
    where, base = f"members.{name}", None
    if "like" in table:
        base = like(convert(table["like"], str, f"{where}.like"), budget)
    values = read_table(table, field_types(Member) | {"like": str}, where, base)
    values.pop("like", None)
    member = _build(Member, values | {"name": name}, where, base)
    if both := table.get("fixed", {}).keys() & table.get("space", {}):
        raise JaxmedError(f"{where} has {min(both)} both fixed and in its space")
    if base is None or base.network != member.network:
        return replace(member, **{part: {} for part in ("fixed", "space") if part not in table})

    def merged(part: str, other: str) -> dict[str, Any]:
        values = {} if table.get(part) == {} else {**getattr(base, part), **getattr(member, part)}
        return {key: value for key, value in values.items() if key not in table.get(other, {})}

    return replace(member, fixed=merged("fixed", "space"), space=merged("space", "fixed"))


def _read(value: Any, kind: Any, where: str, base: Any = None) -> Any:
    """Go through tables here, since msgspec would not name a bad key, nor see a misspelt one."""
    if kind == Dimension:
        return _dimension(value, where)
    if kind == tuple[Stage, ...]:
        return tuple(_read(one, Stage, where) for one in convert(value, list, where))
    if isinstance(kind, type) and is_dataclass(kind):
        return _build(kind, read_table(value, field_types(kind), where, base), where, base)
    if get_origin(kind) is Mapping:
        items = convert(value, TomlTable, where).items()
        return {key: _read(one, get_args(kind)[1], f"{where}.{key}") for key, one in items}
    convert(value, kind, where)
    return _hashable(value)  # As it was written: msgspec would turn 20 into 20.0.


def _build(kind: Any, values: TomlTable, where: str, base: Any) -> Any:
    """Build a dataclass. What the values leave out comes from ``base``, or else is the default."""
    if base is not None:
        return replace(base, **values)
    for one in fields(kind):
        if one.name not in values and one.default is one.default_factory is MISSING:
            raise JaxmedError(f"{where} needs {one.name}")
    return kind(**values)


def _hashable(value: Any) -> Any:
    return tuple(map(_hashable, value)) if isinstance(value, list) else value


def _dimension(value: Any, where: str) -> Dimension:
    if not (isinstance(value, dict) and len(value) == 1):
        raise JaxmedError(f"{where} must be like {{ log = [1e-4, 1e-2] }} or {{ choice = [1, 2] }}")
    ((name, listed),) = value.items()
    kind = lookup(DIMENSIONS, name, f"{where} key")
    bounds = _read(listed, list if kind is Choice else list[int | float], f"{where}.{name}")
    if kind is not Choice and len(bounds) != 2:
        raise JaxmedError(f"{where}.{name} must be [low, high]")
    try:
        return kind(*bounds)
    except JaxmedError as error:
        raise JaxmedError(f"{where}: {error}") from error
