"""One short declarative file for each system. docs/recipes.md lists their departures."""

from jaxmed.models import TRUNKS
from jaxmed.recipes.auto import auto
from jaxmed.recipes.densenet_hybwwoa import densenet_hybwwoa
from jaxmed.recipes.dpcnn import dpcnn
from jaxmed.recipes.member import Autoencoder, Budget, Member, Recipe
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

__all__ = ["RECIPES", "Autoencoder", "Budget", "Member", "Recipe", "fine_tuned", "frozen"]
