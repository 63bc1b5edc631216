"""What a user asks of a run, checked and applied to its recipe."""

from dataclasses import dataclass, replace
from typing import Any

from jaxmed.errors import check_whole, lookup
from jaxmed.optim import Algorithm
from jaxmed.recipes import RECIPES, Budget, Member, Recipe
from jaxmed.training import find_schedule

LIMITS = {
    "seed": (0, 2**31 - 1),
    "population": (1, 10_000),
    "generations": (1, 10_000),
    "image_size": (32, 1024),
}


@dataclass(frozen=True)
class Settings:
    """The arguments of ``fit`` that shape a run. None leaves the recipe's own value."""

    recipe: str | Recipe
    budget: str
    seed: int
    optimizer: str | Algorithm | None
    population: int | None
    generations: int | None
    image_size: int | None
    schedule: str | None

    def __post_init__(self) -> None:
        for name, value in self._given(*LIMITS).items():
            check_whole(name.replace("_", " "), value, *LIMITS[name])
        find_schedule(self.schedule)
        for member in self.members():
            member.search.check()

    def members(self) -> list[Member]:
        search = self._given("optimizer", "population", "generations")
        return [
            replace(member, search=replace(member.search, **search), **self._given("image_size"))
            for member in recipe_members(self.recipe, self.budget)
        ]

    def _given(self, *names: str) -> dict[str, Any]:
        return {name: value for name in names if (value := getattr(self, name)) is not None}


def recipe_members(recipe: str | Recipe, budget: str) -> tuple[Member, ...]:
    build = lookup(RECIPES, recipe, "recipe") if isinstance(recipe, str) else recipe
    return build(lookup({one.value: one for one in Budget}, budget, "budget"))
