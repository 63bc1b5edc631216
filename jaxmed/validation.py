"""Values checked against annotations by msgspec, with errors in a user's words."""

import dataclasses
import functools
import operator
import types
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

import msgspec
import numpy as np
from msgspec import inspect as schema

from jaxmed.errors import JaxmedError

TomlTable = Mapping[str, Any]

PYTHON_ONLY = (types.NoneType, type, Callable, Path, Any)
WORDS: dict[type, str] = {
    schema.StrType: "text in quotes",
    schema.IntType: "a whole number",
    schema.FloatType: "a number",
    schema.BoolType: "true or false",
    schema.DictType: "a table",
}


def convert(value: Any, kind: Any, name: str) -> Any:
    """Return the value as that type, or say what ``name`` must be. NumPy's scalars will do."""
    try:
        return msgspec.convert(value.item() if isinstance(value, np.generic) else value, kind)
    except msgspec.ValidationError as error:
        wanted = _describe(schema.type_info(kind))
        raise JaxmedError(f"{name} must be {wanted}, not {value!r}") from error


def check_ranges(record: Any) -> None:
    """Check each field of a dataclass that is annotated with a ``msgspec.Meta``."""
    kinds = field_types(record.__class__)
    for one in dataclasses.fields(record):
        value = getattr(record, one.name)
        if get_origin(kinds[one.name]) is Annotated and value is not one.default:
            convert(value, kinds[one.name], one.name)


def field_types(record: type) -> dict[str, Any]:
    """Return the type of each field of a dataclass, as far as TOML can write it."""
    hints = get_type_hints(record, include_extras=True)
    return {name: plain_type(hint) for name, hint in hints.items()}


def plain_type(hint: Any) -> Any:
    """Leave out of a union what TOML cannot write, such as None or a function."""
    if get_origin(hint) not in (Union, types.UnionType):
        return hint
    plain = (one for one in get_args(hint) if (get_origin(one) or one) not in PYTHON_ONLY)
    return functools.reduce(operator.or_, plain)


def _describe(kind: Any) -> str:
    if isinstance(kind, schema.UnionType):
        return " or ".join(map(_describe, kind.types))
    if isinstance(kind, schema.CollectionType):
        is_free = isinstance(kind.item_type, schema.AnyType)
        return "a list" if is_free else f"a list (each item {_describe(kind.item_type)})"
    limits = f" from {kind.ge} to {kind.le}" if getattr(kind, "le", None) is not None else ""
    return WORDS.get(type(kind), "something else") + limits
