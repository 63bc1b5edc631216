"""Dataclasses to and from the plain tables that a TOML file holds, led by their annotations."""

import dataclasses
import types
import typing
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from jaxmed.errors import JaxmedError, lookup
from jaxmed.search import Choice, Integer, Log, Real
from jaxmed.search.space import Dimension

T = TypeVar("T")

DIMENSIONS = {"real": Real, "log": Log, "integer": Integer, "choice": Choice}
WORDS = {str: "text in quotes", int: "a whole number", float: "a number", bool: "true or false"}


def from_table(kind: type[T], table: Mapping[str, Any], where: str, base: T | None = None) -> T:
    """Build a dataclass. What the table leaves out comes from ``base``, or else is the default."""
    values = {} if base is None else dict(vars(base))
    values |= read_fields(typing.get_type_hints(kind), table, where, values)
    for one in dataclasses.fields(kind):  # type: ignore[arg-type]
        if one.name not in values and one.default is one.default_factory is dataclasses.MISSING:
            raise JaxmedError(f"{where} needs {one.name}")
    return kind(**values)


def read_fields(
    hints: Mapping[str, Any], table: Mapping[str, Any], where: str, base: Mapping[str, Any]
) -> dict[str, Any]:
    """Check each value of a table against the annotation of its key, and convert it."""
    return {
        key: _read(
            lookup(hints, key, f"{where} key".strip()),
            value,
            f"{where}.{key}".lstrip("."),
            base.get(key),
        )
        for key, value in table.items()
    }


def to_table(value: Any) -> Any:
    """TOML has no null, so a field that is None is left out."""
    if isinstance(value, Dimension):
        bounds = value.options if isinstance(value, Choice) else vars(value).values()
        return {type(value).__name__.lower(): to_table([*bounds])}
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return to_table(vars(value))
    if isinstance(value, Mapping):
        return {str(key): to_table(one) for key, one in value.items() if one is not None}
    if isinstance(value, list | tuple):
        return [*map(to_table, value)]
    if isinstance(value, str | int | float):
        return value
    return value.item() if hasattr(value, "item") else getattr(value, "__name__", str(value))


def _read(hint: Any, value: Any, where: str, base: Any = None) -> Any:
    if hint == Dimension:
        return _dimension(value, where)
    is_union = typing.get_origin(hint) in (typing.Union, types.UnionType)
    wanted = []
    for option in typing.get_args(hint) if is_union else [hint]:
        kind, inner = typing.get_origin(option) or option, typing.get_args(option)
        if kind is Any:
            return tuple(_read(Any, v, where) for v in value) if isinstance(value, list) else value
        if kind is Mapping or dataclasses.is_dataclass(kind):
            wanted.append("a table")
            if isinstance(value, dict) and kind is Mapping:
                return {key: _read(inner[1], one, f"{where}.{key}") for key, one in value.items()}
            if isinstance(value, dict):
                return from_table(option, value, where, base)
        elif kind in (tuple, Sequence):
            wanted.append("a list")
            if isinstance(value, list):
                return tuple(_read(inner[0], one, where) for one in value)
        elif kind in WORDS:
            wanted.append(WORDS[kind])
            if type(value) is kind or (kind, type(value)) == (float, int):
                return value
    raise JaxmedError(f"{where} must be {' or '.join(wanted)}, not {value!r}")


def _dimension(value: Any, where: str) -> Dimension:
    if not (isinstance(value, dict) and len(value) == 1):
        raise JaxmedError(f"{where} must be like {{ log = [1e-4, 1e-2] }} or {{ choice = [1, 2] }}")
    ((name, listed),) = value.items()
    kind = lookup(DIMENSIONS, name, f"{where} key")
    bounds = _read(tuple[Any if kind is Choice else float, ...], listed, f"{where}.{name}")  # type: ignore[misc]
    if kind is not Choice and len(bounds) != 2:
        raise JaxmedError(f"{where}.{name} must be [low, high]")
    try:
        return kind(*bounds)
    except JaxmedError as error:
        raise JaxmedError(f"{where}: {error}") from error
