"""Importing this, before jaxmed, has each ``Float[Array, "batch class"]`` checked at each call."""

import inspect
import typing
from importlib.machinery import SourceFileLoader

import jaxtyping
from beartype import beartype
from jaxtyping import AbstractArray, jaxtyped
from jaxtyping._import_hook import _JaxtypingLoader as HookLoader


def has_axes(hint):
    if isinstance(hint, type) and issubclass(hint, AbstractArray):
        return True
    return any(map(has_axes, typing.get_args(hint)))


def check_arrays(function):
    """Have beartype check the arrays alone. The other types are mypy's to check."""
    hints = function.__annotations__.items()
    function.__annotations__ = {name: hint for name, hint in hints if has_axes(hint)}
    return beartype(function)


def check_axes(definition):
    """Leave classes alone, since JAX rebuilds pytrees around leaves that have further axes."""
    if inspect.isfunction(definition) and any(map(has_axes, definition.__annotations__.values())):
        return jaxtyped(definition, typechecker=check_arrays)
    return definition


# The hook puts jaxtyping.jaxtyped on every function, though most have no axes to check.
jaxtyping.jaxtyped = lambda typechecker: check_axes
# While a checked module loads, the hook renames the bytecode of every import, in any library or
# thread, which then compiles again. Ours leaves that alone, and reads and writes none of its own.
HookLoader.exec_module = SourceFileLoader.exec_module
HookLoader.get_code = lambda self, _: self.source_to_code(self.get_data(self.path), self.path)
jaxtyping.install_import_hook("jaxmed", typechecker=None)
