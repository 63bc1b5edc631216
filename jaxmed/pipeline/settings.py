"""What a user asks of a run, checked and applied to its recipe."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from jaxmed.errors import check_whole
from jaxmed.optim import Algorithm
from jaxmed.recipes import Member, Recipe, recipe_members
from jaxmed.recipes.checks import check_members
from jaxmed.training import find_schedule
from jaxmed.training.schedules import is_mixed

LIMITS = {
    "seed": (0, 2**31 - 1),
    "folds": (2, 100),
    "population": (1, 10_000),
    "generations": (1, 10_000),
    "image_size": (32, 1024),
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The arguments of ``fit`` that shape a run. None leaves the recipe's own value."""

    recipe: str | Recipe = "auto"
    budget: str = "standard"
    task: str = "classes"
    folds: int | None = None
    positive: str | Sequence[str] = ()
    fine_tune: bool = False
    baselines: bool = False
    seed: int = 0
    optimizer: str | Algorithm | None = None
    population: int | None = None
    generations: int | None = None
    image_size: int | None = None
    schedule: str | None = None
    precision: str | None = None

    def __post_init__(self) -> None:
        for name, value in self._given(*LIMITS).items():
            check_whole(name.replace("_", " "), value, *LIMITS[name])
        find_schedule(self.schedule)
        is_mixed(self.precision)
        check_members(self.members())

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
