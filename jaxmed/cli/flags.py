"""The options of ``jaxmed.options`` as a command's flags."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import typer

from jaxmed.options import DataOptions, FitOptions, options_of

Command = Callable[..., None]

OPTIONS = {name: one for name, one in options_of(FitOptions).items() if one.has_flag}
TYPES = {one.name: one.type for one in fields(FitOptions)}
# Only the commands that give results take --by.
READING = [name for name in options_of(DataOptions) if name in OPTIONS and name != "by"]


def flags(*names: str) -> Callable[[Command], Command]:
    """Give a command the flags of these options. It is passed only those that the user gave.

    Each goes to the command's parameter of the same name, or else to its ``**options``. They
    are listed in this order, after the command's own.
    """

    def add_flags(command: Command) -> Command:
        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            for name in names:
                if arguments[name] is None or arguments[name] is False:
                    del arguments[name]
                elif Mapping in _kinds(name):
                    arguments[name] = dict(_pair(name, text) for text in arguments[name])
            command(**arguments)

        own = inspect.signature(command).parameters.values()
        kept = [one for one in own if one.name not in names and one.kind is not one.VAR_KEYWORD]
        parameters = [*kept, *map(_parameter, names)]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {one.name: one.annotation for one in parameters}
        return run

    return add_flags


def _parameter(name: str) -> inspect.Parameter:
    """Declare an option as Typer reads it. One that takes several values can be repeated."""
    kinds = _kinds(name)
    kind = Path if Path in kinds else list[str] if {Sequence, Mapping} & {*kinds} else kinds[0]
    flag = typer.Option(_flag(name), metavar=OPTIONS[name].metavar or None, help=OPTIONS[name].help)
    return inspect.Parameter(
        name,
        inspect.Parameter.POSITIONAL_OR_KEYWORD,
        default=False if kind is bool else None,
        annotation=Annotated[kind, flag],
    )


def _kinds(name: str) -> list[Any]:
    """Return the alternatives in an option's annotation, without their own arguments."""
    return [get_origin(one) or one for one in get_args(TYPES[name]) or [TYPES[name]]]


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _pair(name: str, text: str) -> tuple[str, str]:
    key, sign, value = text.partition("=")
    if not sign:
        message = f"write {OPTIONS[name].metavar}, not {text!r}"
        raise typer.BadParameter(message, param_hint=_flag(name))
    return key, value
