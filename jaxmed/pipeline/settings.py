"""What a user asks of a run, checked and applied to its recipe."""

from dataclasses import dataclass, fields, make_dataclass, replace
from typing import Annotated, Any

from msgspec import Meta

from jaxmed.errors import lookup
from jaxmed.options import Option, RunOptions
from jaxmed.recipes import Member, recipe_members
from jaxmed.recipes.checks import check_members
from jaxmed.targets import TARGETS
from jaxmed.training import find_placement, is_mixed
from jaxmed.validation import check_ranges, plain_type


def _setting(name: str, kind: Any, option: Option) -> tuple[str, Any, Any]:
    """Return an option's name, type and default as a field of ``Settings``."""
    if option.within:
        kind = Annotated[plain_type(kind), Meta(ge=option.within[0], le=option.within[1])]
    return name, kind, option.fallback


_Fields: Any = make_dataclass(
    "_Fields",
    [
        _setting(one.name, one.type, one.metadata["option"])
        for one in fields(RunOptions)
        if one.metadata["option"].in_toml
    ],
    frozen=True,
    kw_only=True,
)


@dataclass(frozen=True, kw_only=True)
class Settings(_Fields):
    """The arguments of ``fit`` that shape a run, checked, and with their defaults filled in.

    There is a field for each of ``jaxmed.options.RunOptions`` that a TOML file may hold. None
    leaves the recipe's own value.
    """

    def __post_init__(self) -> None:
        check_ranges(self)
        find_placement(self.schedule)
        is_mixed(self.precision)
        check_members(self.members())
        lookup(TARGETS, self.task, "task")  # The recipe's file may just have added it.

    def members(self) -> list[Member]:
        """Return the ensemble's members, then the baselines if they are wanted.

        A baseline keeps its own optimizer, which may be all that sets it apart.
        """
        members = []
        for member in recipe_members(self.recipe, self.budget, self.fine_tune):
            search = self._given(
                "population", "generations", *[] if member.baseline else ["optimizer"]
            )
            member = replace(
                member, search=replace(member.search, **search), **self._given("image_size")
            )
            if self.baselines or not member.baseline:
                members.append(member)
        return members

    def idle(self) -> list[str]:
        """Return the options that were given, and that this recipe has no use for."""
        members, names = self.members(), list[str]()
        if not any(member.space or member.autoencoder for member in members):
            names += self._given("optimizer", "population", "generations")
        if self.baselines and not any(member.baseline for member in members):
            names.append("baselines")
        return [f"--{name}" for name in names]

    def _given(self, *names: str) -> dict[str, Any]:
        return {name: value for name in names if (value := getattr(self, name)) is not None}
