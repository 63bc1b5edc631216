"""What a part of a job will take, as far as that can be said before it starts."""

from typing import NamedTuple


class Needs(NamedTuple):
    """An input's or a learner's share of the forecast.

    Attributes:
        operations: Its work, as so many operations of a large matrix product.
        programs: How many programs it compiles.
        disk: The bytes that it adds to the cache.
        memory: The bytes that it holds on the device at once. It need be exact only if that is
            more than is free.
    """

    operations: float = 0
    programs: float = 0
    disk: int = 0
    memory: int = 0
