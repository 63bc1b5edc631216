"""Population optimizers on evosax's contract, and the loops that run them."""

from jaxmed.optim.ask_tell import AskTell
from jaxmed.optim.base import Params, State, Swarm
from jaxmed.optim.conformance import check_optimizer
from jaxmed.optim.gwo import GWO
from jaxmed.optim.hho import HHO
from jaxmed.optim.hybwwoa import HybWWoA
from jaxmed.optim.mfo import MFO
from jaxmed.optim.mgwo import MGWO
from jaxmed.optim.mvo import MVO
from jaxmed.optim.random_search import RandomSearch
from jaxmed.optim.registry import OPTIMIZERS, Algorithm, find_optimizer, optimizer_name
from jaxmed.optim.result import Result
from jaxmed.optim.solve import minimize
from jaxmed.optim.woa import WOA
from jaxmed.optim.wwo import WWO

__all__ = [
    "GWO",
    "HHO",
    "MFO",
    "MGWO",
    "MVO",
    "OPTIMIZERS",
    "WOA",
    "WWO",
    "Algorithm",
    "AskTell",
    "HybWWoA",
    "Params",
    "RandomSearch",
    "Result",
    "State",
    "Swarm",
    "check_optimizer",
    "find_optimizer",
    "minimize",
    "optimizer_name",
]
