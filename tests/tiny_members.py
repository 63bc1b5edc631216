"""The recipes' members at the smallest sizes that still use every part of them."""

from dataclasses import replace

from jaxmed.recipes import RECIPES, Autoencoder, Budget, Member
from jaxmed.search import Choice, Search
from jaxmed.training import Stage


def shrunk(recipe, **fixed):
    member = RECIPES[recipe](Budget.QUICK)[0]
    stages = tuple(replace(stage, epochs=2) for stage in member.stages)
    return replace(member, image_size=32, fixed={**member.fixed, **fixed}, stages=stages)


def from_scratch():
    mgwo = shrunk("mgwo-cnn", units=4)
    space = {**mgwo.space, "filters": Choice(2), "kernel_size": Choice(5)}
    densenet = shrunk("densenet-hybwwoa", depths=(1, 1), growth=2)
    return (
        replace(mgwo, space=space, search=Search("mgwo", 4, 1), search_epochs=1),
        replace(shrunk("dpcnn"), image_size=10),
        replace(densenet, autoencoder=Autoencoder({"features": 8}, Stage(2))),
    )


def on_pixels(budget):
    """A dense layer on 8 × 8 pixels, which trains in a moment."""
    fixed = {"units": 8, "learning_rate": 0.01}
    return [Member(name="a", network="dense-head", image_size=8, fixed=fixed, stages=(Stage(8),))]


def tiny_auto(budget, size=56):
    """The two members that share DINOv2, with two inner folds."""
    small = {"image_size": size, "inner_folds": 2, "search": Search("mfo", 2, 1)}
    return tuple(
        replace(member, **small, views=1, most_views=None, stages=(Stage(12),))
        for member in RECIPES["auto"](budget)[:2]
    )
