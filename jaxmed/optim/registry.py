"""Optimizers by name."""

from typing import Any

from evosax import algorithms as evosax
from evosax.algorithms.base import EvolutionaryAlgorithm

from jaxmed.errors import JaxmedError
from jaxmed.optim.gwo import GWO
from jaxmed.optim.hho import HHO
from jaxmed.optim.hybwwoa import HybWWoA
from jaxmed.optim.mfo import MFO
from jaxmed.optim.mgwo import MGWO
from jaxmed.optim.mvo import MVO
from jaxmed.optim.random_search import RandomSearch
from jaxmed.optim.woa import WOA
from jaxmed.optim.wwo import WWO
from jaxmed.plugins import is_reference, load_reference

Algorithm = type[EvolutionaryAlgorithm]

OPTIMIZERS: dict[str, Algorithm] = {
    "woa": WOA,
    "gwo": GWO,
    "mgwo": MGWO,
    "wwo": WWO,
    "hybwwoa": HybWWoA,
    "mfo": MFO,
    "mvo": MVO,
    "hho": HHO,
    "pso": evosax.PSO,
    "de": evosax.DifferentialEvolution,
    "cma-es": evosax.CMA_ES,
    "random": RandomSearch,
}


def find_optimizer(optimizer: str | Algorithm) -> Algorithm:
    """Return the class for a short name, a name in evosax, ``file.py:Class``, or a class."""
    found: Any = optimizer
    if isinstance(optimizer, str) and is_reference(optimizer):
        found = load_reference(optimizer)
    elif isinstance(optimizer, str):
        in_evosax = {kind.__name__: kind for kind in evosax.algorithms.values()} | evosax.algorithms
        found = OPTIMIZERS.get(optimizer.lower()) or in_evosax.get(optimizer)
        if found is None:
            raise JaxmedError(
                f"unknown optimizer {optimizer!r}: choose from {', '.join(OPTIMIZERS)},"
                " an evosax class such as Sep_CMA_ES, or file.py:Class"
            )
    if not (isinstance(found, type) and issubclass(found, EvolutionaryAlgorithm)):
        raise JaxmedError(f"{optimizer} is not a subclass of an evosax algorithm")
    if issubclass(found, evosax.SV_CMA_ES | evosax.SV_Open_ES):
        raise JaxmedError(f"{found.__name__} has several populations, and a search has one")
    return found


def optimizer_name(optimizer: str | Algorithm) -> str:
    """Return the short name if there is one, or else the class's."""
    kind = find_optimizer(optimizer)
    return next((name for name, known in OPTIMIZERS.items() if known is kind), kind.__name__)
