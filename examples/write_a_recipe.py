"""A recipe of your own: a frozen MobileNetV2, and a small CNN that wolves tune.

python examples/write_a_recipe.py DATA
jaxmed fit DATA --recipe examples/write_a_recipe.py:pair
"""

import sys

import jaxmed
from jaxmed.recipes import like
from jaxmed.search import Log, Search


def pair(budget):
    cnn = like(
        "dpcnn",
        budget,
        preprocessing={"min_max": {}, "stretch_contrast": {"tail": 0.01}},
        space={"learning_rate": Log(1e-3, 1e-1)},
        search=Search("gwo", population=4, generations=budget.pick(2, 4, 20)),
    )
    return [like("mobilenetv2", budget), cnn]


if __name__ == "__main__":
    metrics = jaxmed.fit(sys.argv[1], pair, budget="quick").metrics
    print({name: scores["accuracy"] for name, scores in metrics["members"].items()})
