"""WOAENet: two frozen trunks with dense heads and one small CNN, each tuned by whales."""

from dataclasses import replace

from jaxmed.learning.member import Budget, Member
from jaxmed.recipes.trunks import AUGMENTATION, HEAD_SPACE, WHALES, frozen
from jaxmed.search import Integer, Search
from jaxmed.training import Stage


def woaenet(budget: Budget) -> tuple[Member, ...]:
    heads = [
        replace(frozen(trunk, budget), views=budget.pick(1, 3, 9))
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
        search=budget.pick(Search("woa", 4, 3), Search("woa", 4, 6, patience=3), WHALES),
        search_epochs=budget.pick(5, 8, 10),
        stages=(Stage(budget.pick(40, 60, 60), patience=budget.pick(10, 15, 15)),),
    )
    return (*heads, lvm, *(frozen(trunk, budget).as_baseline() for trunk in ("vgg16", "vgg19")))
