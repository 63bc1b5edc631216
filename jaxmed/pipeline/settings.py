"""What a user asks of a run, checked and applied to its recipe."""

from dataclasses import dataclass, replace
from typing import Any

from jaxmed.errors import JaxmedError, lookup
from jaxmed.optim import Algorithm, find_optimizer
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
        for name, (low, high) in LIMITS.items():
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int) and low <= value <= high):
                what = name.replace("_", " ")
                raise JaxmedError(
                    f"{what} must be a whole number from {low} to {high}, not {value}"
                )
        find_schedule(self.schedule)
        if self.optimizer is not None:
            find_optimizer(self.optimizer)

    def members(self) -> list[Member]:
        budget = lookup({budget.value: budget for budget in Budget}, self.budget, "budget")
        recipe = self.recipe
        members = (lookup(RECIPES, recipe, "recipe") if isinstance(recipe, str) else recipe)(budget)
        search = self._given("optimizer", "population", "generations")
        return [
            replace(member, search=replace(member.search, **search), **self._given("image_size"))
            for member in members
        ]

    def _given(self, *names: str) -> dict[str, Any]:
        return {name: value for name in names if (value := getattr(self, name)) is not None}
