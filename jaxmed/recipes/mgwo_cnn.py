"""MGWO-CNN: a three-block CNN whose rate, filters, kernel and dropout are tuned by wolves."""

from jaxmed.data import Augmentation
from jaxmed.learning.member import Budget, Member
from jaxmed.search import Choice, Integer, Log, Real, Search
from jaxmed.training import Stage


def mgwo_cnn(budget: Budget) -> tuple[Member]:
    size = budget.pick(32, 48, 128)
    member = Member(
        name="mgwo-cnn",
        network="mgwo-cnn",
        image_size=size,
        preprocessing={
            "min_max": {},
            "gaussian_filter": {"sigma": size / 128},
            "stretch_contrast": {"tail": 0.02},
        },
        augmentation=Augmentation(zoom=0.2, flip=True, rotation=(-10, -5, 0, 5, 10)),
        fixed={"batch_size": 32, "units": 128},
        space={
            "learning_rate": Log(1e-4, budget.pick(1e-2, 1e-2, 1e-1)),
            "filters": Integer(budget.pick(8, 8, 16), budget.pick(16, 32, 256)),
            "kernel_size": Choice(3, 5),
            "dropout": Real(0, 0.5),
        },
        # An iteration of MGWO takes two generations, after the first.
        search=budget.pick(Search("mgwo", 4, 2), Search("mgwo", 4, 3), Search("mgwo", 10, 61)),
        search_epochs=budget.pick(3, 4, 10),
        stages=(budget.pick(Stage(20, 10, 5), Stage(60, 20, 8), Stage(100, 10, 5)),),
    )
    return (member,)
