"""The default: the middle layers of two trunks, under heads that are tuned by cross-validation."""

from dataclasses import replace

from jaxmed.data import Augmentation
from jaxmed.learning.member import Budget, Member
from jaxmed.search import Log, Real, Search
from jaxmed.training import Stage

# No mirror: in some images, left and right are the diagnosis.
AUGMENTATION = Augmentation(rotation=20, zoom=0.15, shift=0.04)


def auto(budget: Budget) -> tuple[Member, ...]:
    levels = Member(
        name="dinov2-levels",
        trunk="dinov2-s",
        reading="levels",
        network="dense-head",
        image_size=budget.pick(126, 224, 224),
        augmentation=AUGMENTATION,
        views=budget.pick(0, 3, 7),
        most_views=budget.pick(0, 8_000, 80_000),
        tests_on_views=True,
        inner_folds=budget.pick(3, 4, 5),
        fixed={"units": 64, "batch_size": 64},
        space={"learning_rate": Log(5e-5, 1e-3), "l2": Log(1e-2, 0.5), "dropout": Real(0, 0.5)},
        search=Search("mfo", 4, budget.pick(1, 3, 10)),
        search_epochs=12,
        stages=(Stage(70, patience=15, plateau=5),),
    )
    patches = replace(
        levels,
        name="dinov2-patches",
        reading="patches",
        network="attention-head",
        fixed={"learning_rate": 2e-3, "batch_size": 32, "dropout": 0.3},
        space={},
        stages=(Stage(budget.pick(8, 14, 40), patience=budget.pick(3, 5, 8), plateau=2),),
    )
    return levels, patches, replace(levels, name="densenet121-levels", trunk="densenet121")
