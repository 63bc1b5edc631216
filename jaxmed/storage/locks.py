"""A folder that only one job writes at a time."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from jaxmed.errors import JaxmedError

LOCK = ".lock"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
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
            try:
                yield
            finally:
                with suppress(OSError):  # On Windows it is filelock that removes the file.
                    (folder / LOCK).unlink()
    finally:
        if is_new:
            with suppress(OSError):  # It stays unless it is empty.
                folder.rmdir()
