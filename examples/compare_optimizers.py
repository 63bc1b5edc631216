"""Rank three optimizers, with each function's optimum at the origin and moved away from it."""

import jaxmed

comparison = jaxmed.compare(["woa", "gwo", "mvo"], problems=["F1", "F9", "F10"], runs=10)
for view, statistics in comparison.statistics.items():
    print(view, "mean ranks:", statistics["mean_ranks"])
