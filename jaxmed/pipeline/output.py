"""A folder that one job writes, without ever losing what was there."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from jaxmed.errors import JaxmedError

LOCK, STAGING = ".lock", ".staging"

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


@contextmanager
def output_folder(out: str | Path | None, kind: str, overwrite: bool) -> Iterator[Path | None]:
    """Hold ``out``, and yield a place whose files move into it if the job succeeds.

    ``out`` must be new or empty, or hold a result of the same ``kind`` that may be overwritten.
    Files there that the job does not write stay. Without ``out``, yield None.
    """
    if out is None:
        yield None
        return
    folder, (marker, optional) = Path(out).expanduser(), KINDS[kind]
    a_kind = f"{'an' if kind[0] in 'aeiou' else 'a'} {kind}"
    with _locked(folder):
        if (folder / marker).exists():
            if not overwrite:
                raise JaxmedError(
                    f"{folder} already holds {a_kind}: choose another, or --overwrite"
                )
        elif {entry.name for entry in folder.iterdir()} - {LOCK, STAGING}:
            raise JaxmedError(f"{folder} is not empty and is not {a_kind}: choose another folder")
        staging = folder.absolute() / STAGING
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        try:
            yield staging
            for stale in [file for pattern in optional for file in folder.glob(pattern)]:
                stale.unlink()
            for own in [*folder.glob("figures/*")] if (staging / "figures").is_dir() else []:
                own.replace(staging / "figures" / own.name)
            for entry in sorted(staging.iterdir(), key=lambda entry: entry.name == marker):
                if (folder / entry.name).is_dir():
                    (folder / entry.name).rename(staging / f"{entry.name}.replaced")
                entry.replace(folder / entry.name)
        finally:
            shutil.rmtree(staging)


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


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    if folder.exists() and not folder.is_dir():
        raise JaxmedError(f"{folder} is a file, not a folder")
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout as error:
        raise JaxmedError(f"another job is writing to {folder}") from error
    try:
        with lock:
            yield
    finally:
        (folder / LOCK).unlink(missing_ok=True)
        if is_new:
            with suppress(OSError):  # It stays unless it is empty.
                folder.rmdir()
