"""The time and memory that training a network will take, read from its trace."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from jaxmed import hardware
from jaxmed.data import Split
from jaxmed.errors import lookup
from jaxmed.learning.learners.base import Context
from jaxmed.models import Network
from jaxmed.targets import Target
from jaxmed.training import Candidate, Stage, memory_needed
from jaxmed.training.family import Family

if TYPE_CHECKING:
    from jaxmed.learning.member import Member

# What a number that is written down and a weight's update cost, fitted to runs on a CPU.
OPERATIONS_A_NUMBER, OPERATIONS_A_WEIGHT = 70, 100


@dataclass(frozen=True)
class Workload:
    """A member that trains on inputs of one ``shape``, once for each of the ``splits``."""

    member: "Member"
    shape: tuple[int, ...]
    target: Target
    splits: Sequence[Split]
    context: Context

    def operations(self, network: Network, candidate: Candidate, stage: Stage) -> float:
        """A step costs three forward passes, and little more than one if a trunk is frozen."""
        draws = sum(len(split.train) for split in self.splits)
        checks = sum(len(split.validation) for split in self.splits)
        if (folds := self.member.inner_folds) > 1:
            draws, checks = (folds - 1) * (draws + checks), draws + checks
        family = Family.of(network, self.shape, len(self.target.outputs), candidate.network)
        widths, paths = family.widths(candidate.network), family.trained(())
        for prefix in stage.frozen:
            if not any(path.startswith(prefix) for path in paths):
                parts = dict.fromkeys(f"{path.partition('/')[0]}/" for path in paths)
                lookup(parts, prefix, "frozen part")
        cost = family.cost(widths)
        forward = cost.flops + OPERATIONS_A_NUMBER * cost.numbers
        passes = 1.3 if stage.frozen and self.member.trunk else 3
        update = OPERATIONS_A_WEIGHT * family.size(widths) / candidate.batch_size
        return stage.epochs * (draws * (passes * forward + update) + checks * forward)

    def memory(self, network: Network, largest: Candidate, is_searched: bool) -> int:
        """Return what the ``largest`` candidate needs when it trains alone."""
        return memory_needed(
            network,
            self.shape,
            len(self.target.outputs),
            largest,
            objective=None if network.reconstructs else self.target.objective,
            is_searched=is_searched,
            schedule=self.context.schedule,
            precision=self.context.precision,
            free=hardware.free_bytes(),
        )
