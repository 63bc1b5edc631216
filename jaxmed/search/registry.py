"""The strategies that ``Search.strategy`` can name."""

from jaxmed.search.strategy import Strategy
from jaxmed.search.swarm import SWARM

STRATEGIES: dict[str, Strategy] = {"swarm": SWARM}
