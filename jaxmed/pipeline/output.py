"""A folder that one job writes, without ever losing what was there."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from jaxmed import hosts
from jaxmed.errors import JaxmedError
from jaxmed.locks import LOCK, locked
from jaxmed.training.journal import is_unfinished

STAGING = ".staging"

FIGURES = ("confusion", "member-confusion", "curves", "training", "search")
PAGES = ("report.html", "cases.html", *(f"figures/{name}-*.svg" for name in FIGURES))

# The file that marks each kind of result, and what an earlier one may leave behind.
KINDS = {
    "run": ("run.json", PAGES),
    "evaluation": ("evaluation.json", PAGES),
    "comparison": (
        "comparison.json",
        ("shifted-table.tex", "shifted-convergence.pdf", "shifted-critical-difference.pdf"),
    ),
}


def journal_folder(folder: Path, kind: str) -> Path:
    return folder / f".unfinished-{kind}"


@contextmanager
def claimed(out: str | Path | None, kind: str, overwrite: bool) -> Iterator[Path | None]:
    """Hold ``out`` for a job, and yield it. Without ``out``, and beside the lead, yield None.

    It must be new or empty, or hold a result of the same ``kind`` that may be overwritten, or an
    unfinished one. Whether that is the same job is for its journal to say.
    """
    with ExitStack() as stack:

        def claim() -> Path | None:
            if out is None:
                return None
            stack.enter_context(locked(folder := Path(out).expanduser()))
            if not is_unfinished(journal := journal_folder(folder, kind)):
                _check_free(folder, kind, overwrite, {LOCK, STAGING, journal.name})
            return folder

        folder = hosts.from_lead(claim)
        yield folder if hosts.is_lead() else None


@contextmanager
def staged(folder: Path, kind: str) -> Iterator[Path]:
    """Yield a place whose files move into ``folder`` if all goes well. Other files there stay.

    The marker goes first and comes last, so that a mix of two results is never taken for one.
    """
    staging, (marker, optional) = folder.absolute() / STAGING, KINDS[kind]
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir()
    try:
        yield staging
        patterns = [marker, *optional] if (staging / marker).exists() else optional
        for stale in [file for pattern in patterns for file in folder.glob(pattern)]:
            stale.unlink()
        for figure in [*staging.glob("figures/*")] if (folder / "figures").is_dir() else []:
            figure.replace(folder / "figures" / figure.name)
        for entry in sorted(staging.iterdir(), key=lambda entry: entry.name == marker):
            if entry.is_dir() and not any(entry.iterdir()):
                continue
            if (folder / entry.name).is_dir():
                (folder / entry.name).rename(staging / f"{entry.name}.replaced")
            entry.replace(folder / entry.name)
    finally:
        shutil.rmtree(staging)


def _check_free(folder: Path, kind: str, overwrite: bool, ours: set[str]) -> None:
    a_kind = f"{'an' if kind[0] in 'aeiou' else 'a'} {kind}"
    if (folder / KINDS[kind][0]).exists():
        if not overwrite:
            raise JaxmedError(f"{folder} already holds {a_kind}: choose another, or --overwrite")
    elif overwrite and (folder / STAGING).is_dir():
        return  # A job was killed while it moved its files in.
    elif {entry.name for entry in folder.iterdir()} - ours:
        raise JaxmedError(f"{folder} is not empty and is not {a_kind}: choose another folder")


def prepare_file(file: Path, starts: Sequence[str]) -> None:
    """Make sure that a file can be written, and that it is new or begins as one of ours does."""
    if file.is_dir():
        raise JaxmedError(f"{file} is a folder: name a file")
    if file.is_file():
        with file.open("rb") as old:
            head = old.read(max(map(len, starts)))
        if head and not head.startswith(tuple(start.encode() for start in starts)):
            raise JaxmedError(f"{file} exists and is not an earlier output: choose another name")
    file.parent.mkdir(parents=True, exist_ok=True)
