"""Cutting a space of sizes into boxes, so that little arithmetic goes on padding.

A box has one program, at the sizes of its upper corner. The boxes cover the whole space, so every
later candidate finds one.
"""

import math
import operator
from collections.abc import Iterator, Sequence

from jaxmed.training.family import Family, Sizes


def find_corner(corners: Sequence[Sizes], sizes: Sizes) -> Sizes:
    return next(corner for corner in corners if all(map(operator.le, sizes, corner)))


def padded_flops(family: Family, corner: Sizes, lanes: int, least_batch: int) -> float:
    """Count for one example. All lanes take as many steps as the smallest batch needs."""
    return lanes * family.flops(corner[1:]) * corner[0] / least_batch


def partition(
    family: Family, largest: Sizes, population: Sequence[Sizes], devices: int, padding: float
) -> list[Sizes]:
    """Make the cut that saves most, until ``padding`` is met or no cut saves anything."""
    useful = sum(family.flops(sizes[1:]) for sizes in population)
    boxes = [(largest, list(population))]

    def work(corner: Sizes, members: Sequence[Sizes]) -> float:
        lanes = math.ceil(len(members) / devices) * devices
        return padded_flops(family, corner, lanes, min(members, default=corner)[0])

    def cuts() -> Iterator[tuple[float, int, list[tuple[Sizes, list[Sizes]]]]]:
        for position, (corner, members) in enumerate(boxes):
            for axis in range(len(corner)):
                for cut in sorted({sizes[axis] for sizes in members}):
                    lower = (*corner[:axis], cut, *corner[axis + 1 :])
                    halves = [
                        (lower, [sizes for sizes in members if sizes[axis] <= cut]),
                        (corner, [sizes for sizes in members if sizes[axis] > cut]),
                    ]
                    yield work(corner, members) - sum(work(*h) for h in halves), position, halves

    while useful < (1 - padding) * sum(work(*box) for box in boxes):
        saved, position, halves = max(cuts(), key=operator.itemgetter(0))
        if saved <= 0:
            break
        boxes[position : position + 1] = halves
    return [corner for corner, _ in boxes]
