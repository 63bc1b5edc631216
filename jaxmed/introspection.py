"""What can be read off a user's class or function without calling it."""

import dataclasses
import functools
import inspect
import re
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from numbers import Number
from typing import Any


def parameters(build: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """Read a signature past NNX's metaclass, which claims to take anything."""
    if isinstance(build, functools.partial):
        return parameters(build.func)
    if isinstance(build, type):
        build = functools.partial(build.__init__, None)  # type: ignore[misc]
    return inspect.signature(build).parameters


def takes_anything(build: Callable[..., Any]) -> bool:
    return any(one.kind is one.VAR_KEYWORD for one in parameters(build).values())


def fingerprint(definition: Any, depth: int = 2) -> str:
    """Return a name, and a hash of the source and of the constants and functions that it reads."""
    read: list[Any] = []
    if isinstance(definition, functools.partial):
        read = [definition.func, *definition.args, *definition.keywords.values()]
    elif inspect.isfunction(definition):
        nonlocals, globals_, *_ = inspect.getclosurevars(definition)
        read = [value for _, value in sorted({**globals_, **nonlocals}.items())]
        read += [*(definition.__defaults__ or ()), repr(definition.__code__.co_code)]
    parts = [fingerprint(one, depth - 1) for one in read if callable(one) and depth]
    parts += [stable_repr(one) for one in read if isinstance(one, str | Number | tuple)]
    parts += [
        str(zlib.crc32(one.tobytes()))
        for one in read
        if hasattr(one, "tobytes") and not callable(one)
    ]
    with suppress(OSError, TypeError):
        parts.append(inspect.getsource(definition))
    name = getattr(definition, "__name__", type(definition).__name__)
    return f"{name} {zlib.crc32(ascii(parts).encode()):08x}"


def outside_code(kind: type) -> list[str]:
    """Fingerprint what a user wrote of a class, its bases and their methods. Ours has a version."""
    ours = ("jaxmed", "abc", "builtins")
    written = (one for one in kind.__mro__ if one.__module__.partition(".")[0] not in ours)
    parts: list[Any] = [part for one in written for part in (one, *vars(one).values())]
    return [
        fingerprint(part) for part in parts if inspect.isfunction(part) or inspect.isclass(part)
    ]


def stable_repr(value: Any) -> str:
    """Leave out the addresses, which differ in each process."""
    return re.sub(r" at 0x\w+", "", repr(value))


def as_plain(value: Any) -> Any:
    """Return what JSON keeps of a value: NumPy's numbers as Python's, and code by its name."""
    if isinstance(value, Mapping):
        return {str(key): as_plain(one) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return [*map(as_plain, value)]
    if hasattr(value, "__name__"):
        return value.__name__
    if dataclasses.is_dataclass(value):
        return as_plain(vars(value))
    if hasattr(value, "tolist"):
        return value.tolist()
    return value if value is None or isinstance(value, str | int | float) else str(value)
