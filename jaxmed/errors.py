"""The error that a user can put right."""

import difflib
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import TypeVar

T = TypeVar("T")


class JaxmedError(ValueError):
    """Bad input or settings, which the user can put right. Its one line names the cause.

    >>> import jaxmed
    >>> try:
    ...     jaxmed.models.load_trunk("resnet-18")
    ... except jaxmed.JaxmedError as error:
    ...     print(error)  # doctest: +ELLIPSIS
    unknown trunk 'resnet-18': choose from mobilenetv2, ... Did you mean 'resnet18'?
    """


def lookup(registry: Mapping[str, T], name: str, kind: str) -> T:
    """Return ``registry[name]``, or say which names there are."""
    if name not in registry:
        close = difflib.get_close_matches(str(name), registry, 1, 0.7)
        guess = f" Did you mean {close[0]!r}?" if close else ""
        choices = ", ".join(registry) or "nothing"
        raise JaxmedError(f"unknown {kind} {name!r}: choose from {choices}{guess and '.'}{guess}")
    return registry[name]


def check_whole(name: str, value: object, low: int, high: int) -> None:
    """Refuse a setting unless it is an integer from ``low`` to ``high``, both included."""
    if not (isinstance(value, Integral) and low <= int(value) <= high):
        raise JaxmedError(f"{name} must be a whole number from {low} to {high}, not {value!r}")


def listing(items: Iterable[object], most: int = 10) -> str:
    """Join ``items`` for a message, counting those beyond the first ``most``."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
