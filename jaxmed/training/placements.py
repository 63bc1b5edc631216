"""How a population is laid out on the hardware. No placement changes what it learns."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import jax

from jaxmed import hardware
from jaxmed.errors import lookup
from jaxmed.models import Network
from jaxmed.training import memory
from jaxmed.training.candidate import Candidate
from jaxmed.training.family import Family, Sizes
from jaxmed.training.forms import faster_form
from jaxmed.training.objectives import Objective, default_objective
from jaxmed.training.optimizers import UPDATES
from jaxmed.training.padding import find_corner, partition
from jaxmed.training.step import Bucket

Layout = Callable[[Candidate], Bucket]
Counts = Mapping[tuple[Family, Bucket], int]  # How many candidates each program has to train.


@runtime_checkable
class Placement(Protocol):
    """Decides which compiled program trains each candidate, and how many train at a time.

    A choice is ``lasting`` if a search will keep it for its later generations, whose candidates
    are not known yet.
    """

    def layout(
        self, family: Family, largest: Sizes, population: Sequence[Candidate], lasting: bool
    ) -> Layout:
        """Return a function that gives the bucket of any candidate up to the ``largest``."""

    def lanes(self, family: Family, bucket: Bucket, counts: Counts, lasting: bool) -> int:
        """Return how many candidates one call of this program trains side by side."""

    def workers(self, family: Family, bucket: Bucket, lanes: int, wanted: int) -> int:
        """Return how many of ``wanted`` such programs may run at a time."""


@dataclass(frozen=True)
class Threaded:
    """A candidate for each core, close to its true size: the fastest way on a CPU.

    Attributes:
        sizes: How many steps each width is rounded up to. More waste less and compile more.
            A network that spills trains for longer than it compiles, so it gets twice as many.
        cached_numbers: A batch with more activations than this would spill out of the processor's
            cache, and goes through the network ``pass_rows`` examples at a time. Under batch norm
            it cannot.
        memory_share: The part of the free memory that the steps may fill.
    """

    sizes: int = 4
    cached_numbers: int = 4_000_000
    pass_rows: int = 16
    memory_share: float = 0.7

    def layout(
        self, family: Family, largest: Sizes, population: Sequence[Candidate], lasting: bool
    ) -> Layout:
        most_rows, ceilings = largest[0], largest[1:]
        spills = family.cost(ceilings).numbers * most_rows > self.cached_numbers
        steps = [math.ceil(ceiling / (self.sizes * (2 if spills else 1))) for ceiling in ceilings]
        in_passes = spills and not family.network.batch_norm

        def bucket(candidate: Candidate) -> Bucket:
            widths = family.buildable(
                math.ceil(width / step) * step
                for width, step in zip(family.widths(candidate.network), steps, strict=True)
            )
            whole = min(1 << (candidate.batch_size - 1).bit_length(), most_rows)
            rows = self.pass_rows if in_passes else whole
            return Bucket(
                widths, rows, in_passes, (candidate.optimizer,), stepwise=_is_stepwise(family)
            )

        return bucket

    def lanes(self, family: Family, bucket: Bucket, counts: Counts, lasting: bool) -> int:
        return 1

    def workers(self, family: Family, bucket: Bucket, lanes: int, wanted: int) -> int:
        available = self.memory_share * hardware.free_bytes()
        return max(memory.count_fitting(family, bucket, wanted, available), 1)


@dataclass(frozen=True)
class Vmapped:
    """Unlike candidates side by side under ``vmap``, sharded over the local devices.

    Attributes:
        padding: The first generation is divided among as many programs as it takes to bring the
            padding under this share of the arithmetic.
        small_bytes: A population whose step touches less than this leaves a device idle anyway,
            and shares one program.
        memory_share: The part of a device's free memory that training may fill.
        form: ``"grouped"`` convolutions or batched matrix ``"products"``. By default, whichever
            this device was measured to run faster.
        devices: The most to use. By default, all.
    """

    padding: float = 0.27
    small_bytes: int = 512 << 20
    memory_share: float = 0.5
    form: str | None = None
    devices: int | None = None

    def layout(
        self, family: Family, largest: Sizes, population: Sequence[Candidate], lasting: bool
    ) -> Layout:
        sizes, optimizers = [family.sizes(one) for one in population], tuple(UPDATES)
        if not lasting:
            largest = tuple(map(max, zip(*sizes, strict=True)))
            optimizers = tuple(sorted({one.optimizer for one in population}))
        devices = min(len(jax.local_devices()[: self.devices]), len(sizes))
        corners, whole = [largest], Bucket(largest[1:], largest[0], False, optimizers)
        if len(sizes) * memory.upper_bound(family, whole) > devices * self.small_bytes:
            corners = partition(family, largest, sizes, devices, self.padding)
        convolves = len(family.shape) == 3
        form = (
            (self.form or faster_form())
            if convolves and (lasting or len(sizes) > devices)
            else None
        )

        def bucket(candidate: Candidate) -> Bucket:
            corner = find_corner(corners, family.sizes(candidate))
            return Bucket(
                corner[1:],
                corner[0],
                False,
                optimizers,
                True,
                devices,
                form,
                stepwise=_is_stepwise(family),
            )

        return bucket

    def lanes(self, family: Family, bucket: Bucket, counts: Counts, lasting: bool) -> int:
        """Divide the program's candidates evenly among the fewest calls that fit in memory.

        Where static settings alone tell the programs apart, a search may come to favour any of
        them, so each is made ready for at least an equal share of the population.
        """
        count = counts[family, bucket]
        if lasting and (family.network.foreign or len({one for one, _ in counts}) == len(counts)):
            count = max(count, math.ceil(sum(counts.values()) / len(counts)))
        each = math.ceil(count / bucket.devices)
        available = self.memory_share * hardware.free_bytes()
        calls = math.ceil(each / max(memory.count_fitting(family, bucket, each, available), 1))
        return math.ceil(each / calls) * bucket.devices

    def workers(self, family: Family, bucket: Bucket, lanes: int, wanted: int) -> int:
        """Programs that surely fit together run at once, so that they also compile at once."""
        each = memory.upper_bound(family, bucket) * lanes / bucket.devices
        return min(max(int(self.memory_share * hardware.free_bytes() / each), 1), wanted)


def _is_stepwise(family: Family) -> bool:
    """On a CPU, the gradient of XLA's own convolution is fifty times slower inside a loop.

    Only a user's module may hold such a convolution.
    """
    return family.network.foreign and len(family.shape) > 1 and hardware.on_cpu()


PLACEMENTS: dict[str, Placement] = {"threaded": Threaded(), "vmapped": Vmapped()}


def find_placement(schedule: str | Placement | None = None) -> Placement:
    """Return the placement that was named or given, or else the one that suits the device."""
    if schedule is None:
        schedule = "threaded" if hardware.on_cpu() else "vmapped"
    return lookup(PLACEMENTS, schedule, "schedule") if isinstance(schedule, str) else schedule


def is_mixed(precision: str | None = None) -> bool:
    """Say whether training computes in bfloat16. By default it does where that is faster."""
    if precision is None:
        return hardware.has_fast_bfloat16()
    return lookup({"float32": False, "mixed": True}, precision, "precision")


def memory_needed(
    network: Network,
    shape: tuple[int, ...],
    outputs: int,
    largest: Candidate,
    *,
    objective: Objective | None = None,
    is_searched: bool,
    schedule: str | Placement | None,
    precision: str | None,
    free: int,
) -> int:
    """Return 0 if the ``largest`` candidate can train alone in ``free`` bytes, or else its bytes.

    ``shape`` is that of one input, and ``outputs`` is the width of the network's last layer.
    A network that ``is_searched`` is measured in the program that a search would compile. The
    other arguments are the ``Trainer``'s.
    """
    family = Family.of(network, shape, outputs, largest.network)
    layout = find_placement(schedule).layout(family, family.sizes(largest), [largest], is_searched)
    objective = objective or default_objective(network)
    bucket = layout(largest)._replace(mixed=is_mixed(precision), objective=objective)
    return 0 if memory.count_fitting(family, bucket, 1, free) else memory.step_bytes(family, bucket)
