"""ViTNet: ResNet50's maps as the tokens of a transformer, trained in two stages."""

from jaxmed.data import Augmentation
from jaxmed.learning.member import Budget, Member
from jaxmed.recipes.trunks import frozen
from jaxmed.training import Stage

AUGMENTATION = Augmentation(rotation=20, shift=0.1, shear=0.1, zoom=0.1, flip=True)
BASELINES = ("mobilenetv2", "vgg16", "vgg19", "resnet50", "vit-b16")


def vitnet(budget: Budget) -> tuple[Member, ...]:
    member = Member(
        name="vitnet",
        trunk="resnet50",
        network="vitnet",
        image_size=budget.pick(128, 224, 224),
        augmentation=AUGMENTATION,
        views=budget.pick(0, 1, 9),
        fixed={"learning_rate": 3e-4, "width": 128, "depth": 1, "heads": 4, "dropout": 0.3},
        stages=(
            Stage(budget.pick(2, 5, 25), frozen=("bottleneck/",)),
            Stage(budget.pick(1, 3, 25), rate=0.1),
        ),
    )
    baselines = (
        frozen(trunk, budget).as_baseline(augmentation=AUGMENTATION) for trunk in BASELINES
    )
    return (member, *baselines)
