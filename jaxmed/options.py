"""Every option of ``fit``, declared once for the command line, Python, TOML and the estimator.

To add one, add a field. The class that holds it says who takes it, and its annotation what it
takes. This module imports neither JAX nor NumPy, so that ``jaxmed --help`` is quick.
"""

# ruff: noqa: RUF009 (option() returns a dataclass field)

import inspect
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, Protocol, TypeVar

from jaxmed.errors import lookup

if TYPE_CHECKING:
    from jaxmed.progress import Progress

P = ParamSpec("P")
R = TypeVar("R", covariant=True)

HEADING = "Its heading, if not a usual one."


@dataclass(frozen=True)
class Option:
    """What is known of an option beside its name and type.

    Attributes:
        metavar: What stands for its value in ``--help``. A switch has none.
        help: Its meaning, in ``--help`` and in docstrings.
        details: What docstrings add to that.
        fallback: A setting's value if neither the caller nor a TOML file gives one.
        within: The least and the greatest that a numeric setting may be.
        has_flag: Whether the command line takes it.
        in_toml: Whether a TOML file may hold it.
    """

    metavar: str
    help: str
    details: str = ""
    fallback: Any = None
    within: tuple[float, float] | None = None
    has_flag: bool = True
    in_toml: bool = True


def option(*words: Any, default: Any = None, **rest: Any) -> Any:
    """Declare a field, with the arguments of ``Option``."""
    return field(default=default, metadata={"option": Option(*words, **rest)})


@dataclass(eq=False, repr=False)
class ModelOptions:
    """How an ensemble is tuned and trained: the parameters of ``Classifier``, in order."""

    recipe: str | Callable[..., Sequence[Any]] | None = option(
        "NAME",
        "auto (the default), woaenet, vitnet, mgwo-cnn, dpcnn, densenet-hybwwoa, a trunk or"
        " file.py:name.",
        "Or a function from a budget to the members of an ensemble.",
        fallback="auto",
    )
    budget: str | None = option(
        "NAME", "quick, standard (the default) or paper.", fallback="standard"
    )
    config: str | Path | None = option(
        "FILE.toml",
        "Settings, or a recipe of your own.",
        "It is a TOML file, and any argument that is given takes precedence over it.",
        in_toml=False,
    )
    fine_tune: bool | None = option("", "Train the trunk that is the recipe.", fallback=False)
    seed: int | None = option(
        "N", "Fixes the split, search and training.", fallback=0, within=(0, 2**31 - 1)
    )
    optimizer: str | type | None = option(
        "NAME",
        "woa, gwo, cma-es… or file.py:Class.",
        "Or the class itself. It replaces the recipe's for every member, as do ``population``,"
        " ``generations`` and ``image_size``.",
    )
    population: int | None = option("N", "Candidates a generation.", within=(1, 10_000))
    generations: int | None = option("N", "The most generations.", within=(1, 10_000))
    image_size: int | None = option("N", "Pixels a side, for all members.", within=(32, 1024))
    schedule: str | None = option(
        "NAME", "threaded (a CPU's default) or vmapped.", "It places candidates on the device."
    )
    precision: str | None = option("NAME", "float32 (a CPU's default) or mixed.")
    weights: str | Path | None = option(
        "FOLDER", "Read FOLDER/<trunk>/model.safetensors, not Hugging Face.", in_toml=False
    )


@dataclass(eq=False, kw_only=True)
class RunOptions(ModelOptions):
    """What ``fit`` takes beyond the estimator's parameters, since it also tests and saves."""

    task: str | None = option("NAME", "What to predict: classes (the default).", fallback="classes")
    folds: int | None = option("K", "Cross-validate, then fit on all the data.", within=(2, 100))
    positive: str | int | Sequence[str | int] | None = option(
        "A,B",
        "The diseased class or classes.",
        "Their threshold then decides every prediction.",
        fallback=(),
    )
    baselines: bool | None = option(
        "",
        "Also test the paper's comparison models.",
        "They stay outside the ensemble, and their weights are not saved.",
        fallback=False,
    )
    out: str | Path | None = option(
        "FOLDER",
        "Where to save. By default, a new one in runs/.",
        "That default is the command's: in Python, nothing is saved without a folder. If the run is"
        " interrupted, the same call carries on.",
        in_toml=False,
    )
    overwrite: bool = option(
        "", "Replace a result that is already there.", default=False, in_toml=False
    )
    progress: "Progress | bool" = option(
        "",
        "``True`` shows progress on standard error. A ``Progress`` of your own is told it.",
        default=False,
        has_flag=False,
        in_toml=False,
    )


@dataclass(eq=False, kw_only=True)
class DataOptions:
    """How to read labelled images. A TOML file holds these in its ``[data]`` table."""

    labels: str | Path | Any | None = option(
        "SHEET",
        "A row for each patient or image in the folder DATA.",
        "For images in memory, an array of their labels.",
    )
    groups: Any = option(
        "", "For images in memory, each one's patient.", has_flag=False, in_toml=False
    )
    worksheet: str | None = option("NAME", "The worksheet to read, or * for all that are alike.")
    join_by: str | None = option(
        "WAY", "How files find their patient's row: header, name, folder1…"
    )
    class_level: int | None = option(
        "N", "The level of folders that holds the classes.", "The first is 1."
    )
    path_column: str | None = option("NAME", HEADING, "The column names each image's file.")
    label_column: str | None = option("NAME", HEADING, "The column holds the labels.")
    group_column: str | None = option("NAME", HEADING, "The column names the patients.")
    split_column: str | None = option("NAME", HEADING, "The column marks the test set.")
    fold_column: str | None = option("NAME", HEADING, "The column numbers the folds.")
    group_pattern: str | None = option("REGEX", "Finds the patient in a file's name.")
    rename: Mapping[str, str] | None = option(
        "OLD=NEW",
        "Rename or merge classes; repeat it. * is a wildcard.",
        "In Python it is one mapping. An empty new name leaves the class out.",
    )
    split_by_image: bool = option("", "Every image is of a different patient.", default=False)
    by: str | Sequence[str] = option(
        "COLUMN", "Also give results by this column; repeat it.", "Or give a list.", default=()
    )


@dataclass(eq=False)
class FitOptions(DataOptions, RunOptions):
    """All the keywords of ``fit``."""


def options_of(kind: type) -> dict[str, Option]:
    """Return the options of one of the classes above, by name."""
    return {one.name: one.metadata["option"] for one in fields(kind)}


def check_keywords(names: Iterable[str], kind: type) -> None:
    """Refuse a name that is not one of the class's options, and suggest the nearest that is."""
    for name in names:
        lookup(options_of(kind), name, "option")


def document(subject: Any, kind: type) -> None:
    """Put the meaning of each option in place of ``{options}`` in the subject's docstring."""
    entries = (f"{name}: {one.help} {one.details}" for name, one in options_of(kind).items())
    text = "\n    ".join(textwrap.fill(one, 92, subsequent_indent=" " * 8) for one in entries)
    subject.__doc__ = inspect.cleandoc(subject.__doc__ or "").replace("{options}", text)


class TakesOptions(Protocol[P, R]):
    """A function of some data and of options, as a type checker sees it."""

    def __call__(self, data: Any, *args: P.args, **kwargs: P.kwargs) -> R: ...


def keywords(kind: Callable[P, Any]) -> Callable[[Callable[..., R]], TakesOptions[P, R]]:
    """Show a function's ``**`` argument as a class's options, to ``help`` and to type checkers."""

    def spell_out(function: Any) -> Any:
        signature = inspect.signature(function)
        *own, _ = signature.parameters.values()
        rest = [
            one.replace(kind=one.KEYWORD_ONLY)
            for one in inspect.signature(kind).parameters.values()
            if one.name not in signature.parameters
        ]
        function.__signature__ = signature.replace(parameters=[*own, *rest])
        document(function, kind)  # type: ignore[arg-type]
        return function

    return spell_out
