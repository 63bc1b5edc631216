"""Arrays that are computed once for each image, and kept on disk by content and settings.

A shelf is a folder for one kind of array. It holds shards, each a ``.npy`` file of rows and a
``.keys`` file with their images' digests. A shard is never changed, and its keys appear last and
at once, so runs can share a cache and an interrupted one keeps what it finished. Its name ends in a
hash of its content, which each process checks once.
"""

import functools
import hashlib
import itertools
import math
import os
import uuid
import weakref
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from jaxmed.errors import JaxmedError

GIGABYTES = 20
SHARD_ROWS, SHARD_BYTES = 1024, 64 << 20

Place = tuple[np.ndarray, int]

# Each map holds a file open, so all readers of a shard share one.
_maps: weakref.WeakValueDictionary[Path, np.memmap] = weakref.WeakValueDictionary()


def cache_folder() -> Path:
    """Return ``$JAXMED_CACHE``, or else the user's cache. It is created for the user alone."""
    folder = Path(os.environ.get("JAXMED_CACHE") or platformdirs.user_cache_path("jaxmed"))
    return _made(folder)


def _made(folder: Path) -> Path:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise _unwritable(error) from error
    return folder


class CachedRows:
    """Rows of memory-mapped shards, read like one array."""

    def __init__(self, places: Sequence[Place]) -> None:
        self._places = places
        self.shape = (len(places), *places[0][0].shape[1:])
        self.dtype = places[0][0].dtype

    def __getitem__(self, images: np.ndarray | tuple[np.ndarray, np.ndarray] | str) -> Any:
        """Return whole rows, or one view of each, or one field of records without reading any."""
        if isinstance(images, str):
            return CachedRows([(shard[images], row) for shard, row in self._places])
        images, *views = images if isinstance(images, tuple) else (images,)
        places = zip(map(self._places.__getitem__, images), *views, strict=True)
        return np.stack([shard[row, *view] for (shard, row), *view in places])

    def __iter__(self) -> Iterator[np.ndarray]:
        return (shard[row] for shard, row in self._places)


def fetch(
    settings: str,
    digests: Sequence[str],
    compute: Callable[[list[int]], Iterable[np.ndarray]],
) -> CachedRows:
    """Return a row for each digest. ``compute`` is given the positions of those not yet cached."""
    folder = shelf(settings)
    wanted = {digest: position for position, digest in enumerate(digests)}
    places = _find(folder, wanted)
    if missing := [digest for digest in wanted if digest not in places]:
        rows = zip(missing, compute([wanted[digest] for digest in missing]), strict=True)
        for first in rows:  # They stay in memory if another run trims their shard at once.
            further = min(SHARD_ROWS - 1, SHARD_BYTES // first[1].nbytes)
            keys, shard = zip(first, *itertools.islice(rows, further), strict=True)
            written = _open_shard(_write_shard(folder, keys, np.stack(shard)), wanted)
            places |= written or {key: (row[None], 0) for key, row in zip(keys, shard, strict=True)}
    return CachedRows([places[digest] for digest in digests])


def count_missing(settings: str, digests: Sequence[str]) -> int:
    """Say how many rows ``fetch`` would have to compute."""
    wanted = set(digests)
    return len(wanted) - len(_find(shelf(settings), wanted))


@contextmanager
def capped() -> Iterator[None]:
    """Keep within ``$JAXMED_CACHE_GB`` before a job and after it. The job may need more."""
    _trim()
    try:
        yield
    finally:
        _trim()


def _trim() -> None:
    """Remove what was used longest ago. Another run that has mapped a shard goes on reading it."""
    text, entries = os.environ.get("JAXMED_CACHE_GB") or GIGABYTES, []
    bytes_left = math.nan
    with suppress(ValueError):
        bytes_left = float(text) * 1e9
    if not bytes_left >= 0:
        raise JaxmedError(f"JAXMED_CACHE_GB must be a number of gigabytes, not {text!r}")
    for pattern in ("arrays/*/*.npy", "programs/*-cache"):
        for file in cache_folder().glob(pattern):
            with suppress(FileNotFoundError):
                used = keys if (keys := file.with_suffix(".keys")).exists() else file
                entries.append((used.stat().st_mtime, file.stat().st_size, file))
    for _, size, file in sorted(entries, reverse=True):
        if (bytes_left := bytes_left - size) < 0:
            _remove(file)


def _remove(shard: Path) -> None:
    with suppress(OSError):
        shard.with_suffix(".keys").unlink(missing_ok=True)
        shard.unlink()


def shelf(settings: str) -> Path:
    return _made(cache_folder() / "arrays" / hashlib.sha256(settings.encode()).hexdigest()[:16])


def _find(folder: Path, wanted: Container[str]) -> dict[str, Place]:
    places: dict[str, Place] = {}
    for keys in sorted(folder.glob("*.keys")):
        places |= _open_shard(keys, wanted)
    return places


def _open_shard(keys: Path, wanted: Container[str]) -> dict[str, Place]:
    """Find the wanted rows in a shard. A damaged one is removed, so they are computed again."""
    file = keys.with_suffix(".npy")
    try:
        text = keys.read_text("latin-1")
        if not (
            rows := {digest: row for row, digest in enumerate(text.split()) if digest in wanted}
        ):
            return {}
        status = file.stat()
        if _checksum(file, text, status.st_size, status.st_mtime_ns) not in keys.stem:
            _remove(file)
            return {}
        shard = np.asarray(_maps.setdefault(keys, np.load(file, mmap_mode="r")))
    except FileNotFoundError:
        return {}
    with suppress(OSError):
        os.utime(keys)
    return {digest: (shard, row) for digest, row in rows.items()}


@functools.lru_cache(4096)
def _checksum(file: Path, keys: str, *version: int) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, lambda: hashlib.sha256(keys.encode())).hexdigest()[:16]


def _write_shard(folder: Path, digests: Sequence[str], shard: np.ndarray) -> Path:
    draft, text = folder / f"{uuid.uuid4().hex}.npy", "\n".join(digests)
    try:
        np.save(draft, shard)
        file = draft.replace(draft.with_stem(f"{draft.stem}-{_checksum(draft, text)}"))
        draft.write_text(text)
        return draft.replace(file.with_suffix(".keys"))
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise _unwritable(error) from error


def _unwritable(error: OSError) -> OSError:
    return OSError(f"cannot write to the cache ({error}): set JAXMED_CACHE to another folder")
