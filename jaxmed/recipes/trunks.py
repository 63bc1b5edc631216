"""Any pretrained trunk as a model of its own: frozen under a searched head, or fine-tuned."""

from collections.abc import Callable

from jaxmed.data import Augmentation
from jaxmed.learning.member import Budget, Member, Recipe
from jaxmed.models import ACTIVATIONS, TRUNKS
from jaxmed.search import Choice, Integer, Log, Real, Search, Space
from jaxmed.training import Stage

AUGMENTATION = Augmentation(shear=0.2, zoom=0.2, flip=True)
WHALES = Search("woa", population=5, generations=11, patience=4)

HEAD_SPACE: Space = {
    "learning_rate": Log(1e-5, 1e-2),
    "batch_size": Choice(16, 32, 64, 128),
    "dropout": Real(0.1, 0.5),
    "units": Integer(64, 512),
    "l2": Log(1e-6, 1e-3),
    "activation": Choice(*ACTIVATIONS),
    "optimizer": Choice("adam", "sgd", "rmsprop"),
    "momentum": Real(0.5, 0.95),
}


def frozen(trunk: str, budget: Budget) -> Member:
    """Return the trunk under WOAENet's head and search."""
    return Member(
        name=trunk,
        trunk=trunk,
        network="dense-head",
        image_size=TRUNKS[trunk].image_size,
        augmentation=AUGMENTATION,
        views=budget.pick(0, 1, 9),
        space=HEAD_SPACE,
        search=budget.pick(Search("woa", 4, 4, patience=2), WHALES, WHALES),
        stages=(Stage(budget.pick(30, 50, 50), patience=10),),
    )


def fine_tuned(trunk: str, budget: Budget) -> Member:
    """Return the trunk under a new output layer. That layer trains first, and then everything."""
    checkpoint = TRUNKS[trunk]
    return Member(
        name=trunk,
        trunk=trunk,
        network="fine-tuned",
        image_size=max(budget.pick(48, 64, checkpoint.image_size), checkpoint.least_size),
        augmentation=AUGMENTATION,
        fixed={"trunk": trunk, "learning_rate": 1e-3, "batch_size": 32},
        stages=(
            Stage(budget.pick(1, 2, 5), frozen=("trunk/",)),
            Stage(budget.pick(2, 6, 45), patience=budget.pick(2, 3, 10), rate=0.03),
        ),
    )


def alone(model: Callable[[str, Budget], Member], trunk: str) -> Recipe:
    return lambda budget: (model(trunk, budget),)
