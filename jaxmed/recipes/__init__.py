"""One short declarative file for each system. docs/recipes.md lists their departures."""

from jaxmed.learning.member import Autoencoder, Budget, Member, Recipe
from jaxmed.recipes.registry import RECIPES, like, recipe_members
from jaxmed.recipes.trunks import fine_tuned, frozen

__all__ = [
    "RECIPES",
    "Autoencoder",
    "Budget",
    "Member",
    "Recipe",
    "fine_tuned",
    "frozen",
    "like",
    "recipe_members",
]
