"""A recipe from the ``members`` tables of a TOML file."""

import typing
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from jaxmed.errors import JaxmedError
from jaxmed.learning.member import Budget, Member, Recipe
from jaxmed.recipes.registry import like
from jaxmed.recipes.tables import from_table, read_fields

Table = Mapping[str, Any]


def custom_recipe(tables: Mapping[str, Table]) -> Recipe:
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
