"""DPCNN: two convolutional paths under one dense head, trained from scratch."""

from jaxmed.data import Augmentation
from jaxmed.learning.member import Budget, Member
from jaxmed.recipes.trunks import fine_tuned
from jaxmed.training import Stage

AUGMENTATION = Augmentation(rotation=20, zoom=0.2, flip=True, flip_vertically=True)
BASELINES = ("vgg16", "resnet50", "inceptionv3")


def dpcnn(budget: Budget) -> tuple[Member, ...]:
    size = budget.pick(32, 48, 224)
    member = Member(
        name="dpcnn",
        network="dpcnn",
        image_size=size,
        preprocessing={
            "gaussian_filter": {"sigma": size / 224},
            "stretch_contrast": {"tail": 0.02},
        },
        augmentation=AUGMENTATION,
        fixed={
            "optimizer": "sgd",
            "learning_rate": budget.pick(1e-2, 1e-2, 1e-3),
            "momentum": 0.9,
            "batch_size": 32,
            "dropout": 0.5,
        },
        stages=(Stage(budget.pick(20, 40, 50), patience=10),),
    )
    baselines = (
        fine_tuned(trunk, budget).as_baseline(augmentation=AUGMENTATION) for trunk in BASELINES
    )
    return (member, *baselines)
