"""DenseNet-HybWWoA: a U-Net's channels, selected by waves and whales, and read by a DenseNet."""

from dataclasses import replace

from jaxmed.data import Augmentation
from jaxmed.learning.member import Autoencoder, Budget, Member
from jaxmed.recipes.mgwo_cnn import mgwo_cnn
from jaxmed.recipes.trunks import frozen
from jaxmed.search import Search
from jaxmed.training import Stage

AUGMENTATION = Augmentation(flip=True, shift=0.1, shear=0.1, zoom=0.1)


def densenet_hybwwoa(budget: Budget) -> tuple[Member, ...]:
    member = Member(
        name="densenet-hybwwoa",
        network="unet-densenet",
        image_size=budget.pick(32, 64, 224),
        preprocessing={"pad_to_square": {}, "remove_mean": {}, "denoise": {}},
        augmentation=AUGMENTATION,
        autoencoder=Autoencoder(
            {"features": budget.pick(32, 32, 64), "learning_rate": 2e-3, "batch_size": 64},
            Stage(budget.pick(4, 6, 100), patience=15),
        ),
        search=Search("hybwwoa", population=30, generations=budget.pick(30, 100, 100)),
        fixed={
            "depths": budget.pick((2, 2), (3, 3, 3), (6, 6, 6, 6)),
            "growth": budget.pick(8, 12, 24),
            "units": budget.pick((), (), (256, 128)),
            "learning_rate": 2e-3,
            "batch_size": 32,
            "dropout": 0.2,
        },
        stages=(Stage(budget.pick(20, 30, 100), patience=15, plateau=5, frozen=("encoder/",)),),
    )
    (cnn,) = mgwo_cnn(budget)
    hawks = cnn.as_baseline(
        name="hho-cnn",
        preprocessing=member.preprocessing,
        augmentation=AUGMENTATION,
        search=replace(cnn.search, optimizer="hho"),
    )
    return member, frozen("resnet152", budget).as_baseline(augmentation=AUGMENTATION), hawks
