"""Optimizers by name."""

from evosax.algorithms.base import EvolutionaryAlgorithm

from jaxmed.errors import lookup
from jaxmed.optim.woa import WOA

Algorithm = type[EvolutionaryAlgorithm]

OPTIMIZERS: dict[str, Algorithm] = {"woa": WOA}


def find_optimizer(optimizer: str | Algorithm) -> Algorithm:
    """Return the class that a name stands for, or the class that was given."""
    return lookup(OPTIMIZERS, optimizer, "optimizer") if isinstance(optimizer, str) else optimizer
