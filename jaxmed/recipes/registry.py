"""Recipes by name."""

from dataclasses import replace
from typing import Any

from jaxmed.errors import JaxmedError, lookup
from jaxmed.learning.member import Budget, Member, Recipe
from jaxmed.models import TRUNKS
from jaxmed.plugins import is_reference, load_reference
from jaxmed.recipes.auto import auto
from jaxmed.recipes.densenet_hybwwoa import densenet_hybwwoa
from jaxmed.recipes.dpcnn import dpcnn
from jaxmed.recipes.mgwo_cnn import mgwo_cnn
from jaxmed.recipes.trunks import alone, fine_tuned, frozen
from jaxmed.recipes.vitnet import vitnet
from jaxmed.recipes.woaenet import woaenet

RECIPES: dict[str, Recipe] = {
    "auto": auto,
    "woaenet": woaenet,
    "vitnet": vitnet,
    "mgwo-cnn": mgwo_cnn,
    "dpcnn": dpcnn,
    "densenet-hybwwoa": densenet_hybwwoa,
    **{trunk: alone(frozen, trunk) for trunk in TRUNKS},
}


def recipe_members(recipe: str | Recipe, budget: str, fine_tune: bool = False) -> list[Member]:
    """Return the members of a recipe, which is a name, ``file.py:name`` or a function.

    At the ``paper`` budget no candidate is pruned, since the papers' protocols prune none.
    """
    amount = lookup({one.value: one for one in Budget}, budget, "budget")
    build: Any = recipe
    if isinstance(recipe, str):
        build = (
            load_reference(recipe) if is_reference(recipe) else lookup(RECIPES, recipe, "recipe")
        )
    if fine_tune:
        if not isinstance(recipe, str) or recipe not in TRUNKS:
            raise JaxmedError(f"--fine-tune needs a trunk as the recipe: {', '.join(TRUNKS)}")
        build = alone(fine_tuned, recipe)
    members = build(amount) if callable(build) else None
    if not (isinstance(members, list | tuple) and all(isinstance(m, Member) for m in members)):
        raise JaxmedError(
            "a recipe is a function that takes a budget and returns a list of members"
        )
    if amount is Budget.PAPER:
        return [replace(one, search=replace(one.search, prunes=False)) for one in members]
    return [*members]


def like(model: str, budget: str, **changes: Any) -> Member:
    """Return a member of a built-in recipe, as a start for one of your own.

    Args:
        model: ``"recipe/member"``, such as ``"woaenet/lvm"``. A recipe or a trunk that has only
            one member, such as ``"resnet18"``, needs no more than its name.
        budget: ``"quick"``, ``"standard"`` or ``"paper"``, which sets its sizes and epochs.
        changes: Fields of ``Member``. Each replaces the member's own whole.

    Example:
        >>> member = like("woaenet/lvm", "quick", image_size=64)
        >>> member.network, member.image_size, member.search.optimizer
        ('lvm', 64, 'woa')
    """
    recipe, _, name = model.partition("/")
    members = {one.name: one for one in recipe_members(recipe, budget)}
    voters = [one.name for one in members.values() if not one.baseline]
    if not name and len(voters) > 1:
        raise JaxmedError(f"{recipe} has several members: name one, as in {recipe}/{voters[0]}")
    voter = replace(lookup(members, name or voters[0], "member"), baseline=False)
    return replace(voter, **changes)
