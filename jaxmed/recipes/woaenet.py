"""WOAENet: two frozen trunks with dense heads and one small CNN, each tuned by whales.

docs/recipes.md lists where this departs from the paper, and why.
"""

from jaxmed.data import Augmentation
from jaxmed.models import ACTIVATIONS, TRUNKS
from jaxmed.recipes.member import Budget, Member
from jaxmed.search import Choice, Integer, Log, Real, Search, Space

AUGMENTATION = Augmentation(shear=0.2, zoom=0.2, flip=True)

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


def woaenet(budget: Budget) -> tuple[Member, ...]:
    published = Search("woa", population=5, generations=11, patience=4)
    heads = [
        Member(
            name=trunk,
            trunk=trunk,
            network="dense-head",
            image_size=TRUNKS[trunk].image_size,
            augmentation=AUGMENTATION,
            views=budget.pick(1, 3, 9),
            space=HEAD_SPACE,
            search=budget.pick(Search("woa", 4, 4, patience=2), published, published),
            search_epochs=10,
            epochs=budget.pick(30, 50, 50),
            patience=10,
        )
        for trunk in ("mobilenetv2", "densenet121")
    ]
    lvm = Member(
        name="lvm",
        network="lvm",
        image_size=budget.pick(32, 48, 224),
        augmentation=AUGMENTATION,
        space={
            **HEAD_SPACE,
            "units": Integer(64, budget.pick(256, 256, 512)),
            "filters1": Integer(16, budget.pick(32, 32, 96)),
            "filters2": Integer(32, budget.pick(64, 64, 192)),
            "filters3": Integer(64, budget.pick(128, 128, 384)),
        },
        search=budget.pick(Search("woa", 4, 3), Search("woa", 4, 6, patience=3), published),
        search_epochs=budget.pick(5, 8, 10),
        epochs=budget.pick(40, 60, 60),
        patience=budget.pick(10, 15, 15),
    )
    return (*heads, lvm)
