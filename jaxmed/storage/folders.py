"""A folder that one job writes, without ever losing what was there."""

import itertools
import json
import shutil
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from jaxmed import hosts
from jaxmed.errors import JaxmedError
from jaxmed.progress import SILENT, Progress
from jaxmed.storage import inventory
from jaxmed.storage.journal import is_unfinished
from jaxmed.storage.locks import LOCK, locked

STAGING = ".staging"
MOVING = ".moving.json"  # The description of a result goes by this name while its files move.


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
def staged(folder: Path, kind: str, progress: Progress = SILENT) -> Iterator[Path]:
    """Yield a place whose files move into ``folder`` if all goes well.

    If they include the description, ``<kind>.json``, they replace the result that is there.
    Otherwise they join it. The description lists the result's files, and it goes first and comes
    last, so that a mix of two results is never taken for one.
    """
    staging, description = folder.absolute() / STAGING, folder / f"{kind}.json"
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir()
    try:
        yield staging
        draft, moving = staging / description.name, folder / MOVING
        replaces = draft.exists()
        content = json.loads((draft if replaces else description).read_bytes())
        draft.unlink(missing_ok=True)
        files = inventory.take(staging)
        content["files"] = files if replaces else content["files"] | files
        draft.write_text(json.dumps(content, indent=2) + "\n")

        if inventory.is_description(description):
            description.replace(moving)
        _set_aside(description, progress)
        if replaces and moving.exists():
            _remove(folder, inventory.unchanged(moving, kind))
        draft.replace(moving)
        for name in files:
            _set_aside(folder / name, progress)
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).replace(folder / name)
        moving.replace(description)
    finally:
        shutil.rmtree(staging)


def _remove(folder: Path, names: Sequence[str]) -> None:
    """Remove these files, and the folders that they leave empty."""
    for name in names:
        (folder / name).unlink()
        with suppress(OSError):
            for parent in Path(name).parents[:-1]:
                (folder / parent).rmdir()


def _set_aside(file: Path, progress: Progress) -> None:
    """Whatever still has this name is the user's, or was changed by them."""
    if file.exists():
        names = (file.with_stem(f"{file.stem}.kept-{number}") for number in itertools.count(1))
        kept = file.rename(next(name for name in names if not name.exists()))
        progress.note(f"{file} was not as jaxmed left it, so it is kept as {kept.name}.")


def _check_free(folder: Path, kind: str, overwrite: bool, ours: set[str]) -> None:
    a_kind = f"{'an' if kind[0] in 'aeiou' else 'a'} {kind}"
    if any(inventory.is_description(folder / name) for name in (f"{kind}.json", MOVING)):
        if not overwrite:
            raise JaxmedError(f"{folder} already holds {a_kind}: choose another, or --overwrite")
    elif {entry.name for entry in folder.iterdir()} - ours:
        raise JaxmedError(f"{folder} is not empty and is not {a_kind}: choose another folder")


@contextmanager
def whole_file(file: Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of ``file`` only once it is complete."""
    if file.exists() and not file.is_file():  # Such as a pipe.
        yield file
        return
    draft = file.resolve().with_name(f".{uuid.uuid4().hex}{file.suffix}")
    try:
        yield draft
        draft.replace(file.resolve())
    except OSError as error:
        raise OSError(f"cannot write {file}: {error.strerror or error}") from error
    finally:
        draft.unlink(missing_ok=True)


def prepare_file(file: Path, is_earlier: Callable[[Path], bool]) -> None:
    """Make sure that a file can be written, and that it is new, empty or an earlier output."""
    if file.is_dir():
        raise JaxmedError(f"{file} is a folder: name a file")
    if file.is_file() and file.stat().st_size and not is_earlier(file):
        raise JaxmedError(
            f"{file} exists and is not an earlier output as jaxmed left it: choose another name"
        )
    file.parent.mkdir(parents=True, exist_ok=True)


def begins_with(start: str, file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(len(start.encode())) == start.encode()
