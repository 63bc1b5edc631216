"""One short declarative file for each system."""

from jaxmed.recipes.member import Budget, Member, Recipe
from jaxmed.recipes.woaenet import woaenet

RECIPES: dict[str, Recipe] = {"woaenet": woaenet}

__all__ = ["RECIPES", "Budget", "Member", "Recipe"]
