"""How a population is laid out on the hardware. No schedule changes what a candidate learns."""

import math
from dataclasses import dataclass
from typing import Protocol

from jaxmed import hardware
from jaxmed.errors import lookup
from jaxmed.training.candidate import Candidate
from jaxmed.training.family import Family
from jaxmed.training.optimizers import UPDATES
from jaxmed.training.step import Bucket


class Schedule(Protocol):
    def bucket(self, family: Family, largest: Candidate, candidate: Candidate) -> Bucket:
        """Choose the program for a candidate that is no larger than ``largest``."""

    def lanes(self, family: Family, bucket: Bucket) -> int:
        """Return the most candidates that one call of that program should train."""

    def workers(self, family: Family, bucket: Bucket) -> int:
        """Return how many such programs may run at a time."""


@dataclass(frozen=True)
class Threaded:
    """A candidate for each core, close to its true size: the fastest way on a CPU.

    Attributes:
        sizes: How many steps each width is rounded up to. More waste less and compile more.
            A network that spills trains for longer than it compiles, so it gets twice as many.
        cached_numbers: A batch with more activations than this would spill out of the processor's
            cache, and goes through the network ``pass_rows`` examples at a time. Under batch norm
            it cannot.
    """

    sizes: int = 4
    cached_numbers: int = 4_000_000
    pass_rows: int = 16

    def bucket(self, family: Family, largest: Candidate, candidate: Candidate) -> Bucket:
        ceilings = family.widths(largest.network)
        spills = family.cost(ceilings).numbers * largest.batch_size > self.cached_numbers
        steps = [math.ceil(ceiling / (self.sizes * (2 if spills else 1))) for ceiling in ceilings]
        widths = family.buildable(
            math.ceil(width / step) * step
            for width, step in zip(family.widths(candidate.network), steps, strict=True)
        )
        in_passes = spills and not family.network.batch_norm
        rows = self.pass_rows if in_passes else _power_of_two(candidate.batch_size)
        return Bucket(widths, rows, in_passes, (candidate.optimizer,))

    def lanes(self, family: Family, bucket: Bucket) -> int:
        return 1

    def workers(self, family: Family, bucket: Bucket) -> int:
        return min(hardware.cores(), max(hardware.free_bytes() // footprint(family, bucket), 1))


@dataclass(frozen=True)
class Vmapped:
    """Unlike candidates side by side under ``vmap``: the default on accelerators.

    Attributes:
        small_numbers: If the largest candidate's step touches fewer numbers than this, all share
            one program. Otherwise each batch size has one at half width and one at full width.
        memory_share: The part of the device's memory that one call may fill.
    """

    small_numbers: int = 8_000_000
    memory_share: float = 0.5

    def bucket(self, family: Family, largest: Candidate, candidate: Candidate) -> Bucket:
        whole = Bucket(family.widths(largest.network), largest.batch_size, False, tuple(UPDATES))
        if footprint(family, whole) < 4 * self.small_numbers:
            return whole
        halves = family.buildable(math.ceil(width / 2) for width in whole.widths)
        fits = all(map(int.__le__, family.widths(candidate.network), halves))
        widths = halves if fits else whole.widths
        return whole._replace(widths=widths, rows=_power_of_two(candidate.batch_size))

    def lanes(self, family: Family, bucket: Bucket) -> int:
        room = self.memory_share * hardware.device_bytes()
        return max(int(room / footprint(family, bucket)), 1)

    def workers(self, family: Family, bucket: Bucket) -> int:
        return 1


SCHEDULES: dict[str, Schedule] = {"threaded": Threaded(), "vmapped": Vmapped()}


def find_schedule(schedule: str | Schedule | None = None) -> Schedule:
    """Return the schedule that was named or given, or else the one that suits the device."""
    if schedule is None:
        schedule = "threaded" if hardware.on_cpu() else "vmapped"
    return lookup(SCHEDULES, schedule, "schedule") if isinstance(schedule, str) else schedule


def footprint(family: Family, bucket: Bucket) -> int:
    """Estimate the bytes of one candidate's step.

    They are its weights and two moments, old and new, their gradient, and a pass's activations.
    """
    return 4 * (7 * family.size(bucket.widths) + bucket.rows * family.cost(bucket.widths).numbers)


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()
