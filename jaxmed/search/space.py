"""Typed search spaces. Each dimension maps a share in [0, 1] to a value."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from jaxmed.errors import JaxmedError


@dataclass(frozen=True)
class Real:
    """A number from ``low`` to ``high``, searched on a linear scale.

    >>> Real(0, 0.5).decode(0.5)
    0.25
    """

    low: float
    high: float

    def __post_init__(self) -> None:
        if not -math.inf < self.low <= self.high < math.inf:
            raise JaxmedError(f"{self} needs finite bounds with low ≤ high")

    def decode(self, share: float) -> float:
        return min(self.low + share * (self.high - self.low), self.high)


@dataclass(frozen=True)
class Log:
    """A positive number from ``low`` to ``high``, with an equal share for each decade.

    It suits a learning rate or a penalty, whose order of magnitude is what matters.

    >>> Log(1e-4, 1).decode(0.5)
    0.01
    """

    low: float
    high: float

    def __post_init__(self) -> None:
        if not 0 < self.low <= self.high < math.inf:
            raise JaxmedError(f"{self} needs finite bounds with 0 < low ≤ high")

    def decode(self, share: float) -> float:
        return min(self.low * (self.high / self.low) ** share, self.high)


@dataclass(frozen=True)
class Integer:
    """A whole number from ``low`` to ``high``. Each gets an equal share, both bounds included.

    >>> [Integer(1, 3).decode(share) for share in (0, 0.5, 1)]
    [1, 2, 3]
    """

    low: int
    high: int

    def __post_init__(self) -> None:
        if not (
            isinstance(self.low, Integral)
            and isinstance(self.high, Integral)
            and self.low <= self.high
        ):
            raise JaxmedError(f"{self} needs whole bounds with low ≤ high")

    def decode(self, share: float) -> int:
        return _pick(range(self.low, self.high + 1), share)


@dataclass(frozen=True, init=False)
class Choice:
    """One of the options that are listed, each with an equal share.

    >>> Choice("adam", "sgd").decode(0.75)
    'sgd'
    """

    options: tuple[Any, ...]

    def __init__(self, *options: Any) -> None:
        if len(options) == 1 and isinstance(options[0], list):
            raise JaxmedError("Choice takes its options one by one: Choice(1, 2), not a list")
        if not options:
            raise JaxmedError("Choice needs at least one option")
        plain = (one.item() if isinstance(one, np.generic) else one for one in options)
        object.__setattr__(self, "options", tuple(plain))

    @property
    def is_numeric(self) -> bool:
        return all(type(option) in (int, float) for option in self.options)

    def decode(self, share: float) -> Any:
        return _pick(self.options, share)


Dimension = Real | Log | Integer | Choice
Space = Mapping[str, Dimension]


def decode(space: Space, point: Sequence[float] | np.ndarray) -> dict[str, Any]:
    """Turn a point of the box [−1, 1]ᵈ into named values.

    Whales and wolves are drawn to the origin. In this box that is the middle of every range; in
    [0, 1]ᵈ it would be the smallest of everything.
    """
    return {
        name: dimension.decode(min(max((float(x) + 1) / 2, 0.0), 1.0))
        for (name, dimension), x in zip(space.items(), point, strict=True)
    }


def extremes(dimension: Dimension) -> list[Any]:
    """Return the values that bound a dimension, the greatest last. Names are all bounds."""
    if not isinstance(dimension, Choice):
        return [dimension.decode(0.0), dimension.decode(1.0)]
    return sorted(dimension.options) if dimension.is_numeric else [*dimension.options]


def _pick(options: Sequence[Any], share: float) -> Any:
    return options[min(int(share * len(options)), len(options) - 1)]
