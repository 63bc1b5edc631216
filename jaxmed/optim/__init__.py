"""Population optimizers on evosax's contract, and the loops that run them."""

from jaxmed.optim.ask_tell import AskTell
from jaxmed.optim.base import Params, State, Swarm
from jaxmed.optim.registry import OPTIMIZERS, Algorithm, find_optimizer
from jaxmed.optim.solve import Result, minimize
from jaxmed.optim.woa import WOA

__all__ = [
    "OPTIMIZERS",
    "WOA",
    "Algorithm",
    "AskTell",
    "Params",
    "Result",
    "State",
    "Swarm",
    "find_optimizer",
    "minimize",
]
