"""The options that say how to read DATA, shared by the commands that take it."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Option

DATA = "Class folders, a CSV or Excel manifest, an .npz file or tfds:NAME."

Labels = Annotated[
    Path | None, Option(metavar="SHEET", help="A row for each patient or image in the folder DATA.")
]
Worksheet = Annotated[
    str | None, Option(metavar="NAME", help="The worksheet to read, or * for all that are alike.")
]
JoinBy = Annotated[
    str | None,
    Option(metavar="WAY", help="How files find their patient's row: header, name, folder1…"),
]
ClassLevel = Annotated[
    int | None, Option(metavar="N", min=1, help="The level of folders that holds the classes.")
]
Column = Annotated[str | None, Option(metavar="NAME", help="Its heading, if not a usual one.")]
GroupPattern = Annotated[
    str | None, Option(metavar="REGEX", help="Finds the patient in a file's name.")
]
Rename = Annotated[
    list[str] | None,
    Option(metavar="OLD=NEW", help="Rename or merge classes; repeat it. * is a wildcard."),
]
SplitByImage = Annotated[
    bool, Option("--split-by-image", help="Every image is of a different patient.")
]
By = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="Also give results by this column; repeat it.")
]


def _options(
    labels: Labels = None,
    worksheet: Worksheet = None,
    join_by: JoinBy = None,
    class_level: ClassLevel = None,
    path_column: Column = None,
    label_column: Column = None,
    group_column: Column = None,
    split_column: Column = None,
    fold_column: Column = None,
    group_pattern: GroupPattern = None,
    rename: Rename = None,
    split_by_image: SplitByImage = False,
) -> None:
    """Declare the fields of ``jaxmed.data.Options`` as Typer reads them."""


def reads_data(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's ``**options`` by those above. It receives the ones that were given."""
    shared = inspect.signature(_options).parameters
    *own, _ = inspect.signature(command).parameters.values()

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        options = {name: value for name in shared if (value := arguments.pop(name))}
        if "rename" in options:
            options["rename"] = dict(map(_old_and_new, options["rename"]))
        command(**arguments, **options)

    run.__signature__ = inspect.Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    run.__annotations__ = command.__annotations__ | _options.__annotations__
    return run


def _old_and_new(text: str) -> tuple[str, str]:
    old, sign, new = text.partition("=")
    if not sign:
        raise BadParameter(f"write OLD=NEW, not {text!r}", param_hint="--rename")
    return old, new
