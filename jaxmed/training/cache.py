"""Arrays that are computed once for each image, and kept on disk by content and settings.

A shelf is a folder for one kind of array. It holds shards, each a ``.npy`` file of rows and a
``.keys`` file with their images' digests. A shard is never changed, and its keys appear last and
at once, so runs can share a cache and an interrupted one keeps what it finished.
"""

import hashlib
import itertools
import os
import uuid
import weakref
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import platformdirs

SHARD_ROWS, SHARD_BYTES = 1024, 64 << 20

Place = tuple[np.ndarray, int]

# Each map holds a file open, so all readers of a shard share one.
_maps: weakref.WeakValueDictionary[Path, np.memmap] = weakref.WeakValueDictionary()


def cache_folder() -> Path:
    """Return ``$JAXMED_CACHE``, or else the user's cache. It is created for the user alone."""
    folder = Path(os.environ.get("JAXMED_CACHE") or platformdirs.user_cache_path("jaxmed"))
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


class Rows:
    """Rows of memory-mapped shards, read like one array."""

    def __init__(self, places: Sequence[Place]) -> None:
        self._places = places
        self.shape = (len(places), *places[0][0].shape[1:])
        self.dtype = places[0][0].dtype

    def __getitem__(self, images: np.ndarray | tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        """Return whole rows, or else one view of each."""
        images, *views = images if isinstance(images, tuple) else (images,)
        places = zip(map(self._places.__getitem__, images), *views, strict=True)
        return np.stack([shard[row, *view] for (shard, row), *view in places])

    def __iter__(self) -> Iterator[np.ndarray]:
        return (shard[row] for shard, row in self._places)

    def field(self, name: str) -> "Rows":
        """Return one field of rows that are records. The others are never read."""
        return Rows([(shard[name], row) for shard, row in self._places])


def fetch(
    settings: str,
    digests: Sequence[str],
    compute: Callable[[list[int]], Iterable[np.ndarray]],
) -> Rows:
    """Return a row for each digest. ``compute`` is given the positions of those not yet cached."""
    shelf = _shelf(settings)
    wanted = {digest: position for position, digest in enumerate(digests)}
    places = _find(shelf, wanted)
    if missing := [digest for digest in wanted if digest not in places]:
        rows = zip(missing, compute([wanted[digest] for digest in missing]), strict=True)
        for first in rows:
            further = min(SHARD_ROWS - 1, SHARD_BYTES // first[1].nbytes)
            keys, shard = zip(first, *itertools.islice(rows, further), strict=True)
            places |= _open_shard(_write_shard(shelf, keys, np.stack(shard)), wanted)
    return Rows([places[digest] for digest in digests])


def count_missing(settings: str, digests: Sequence[str]) -> int:
    """Say how many rows ``fetch`` would have to compute."""
    wanted = set(digests)
    return len(wanted) - len(_find(_shelf(settings), wanted))


def _shelf(settings: str) -> Path:
    shelf = cache_folder() / "arrays" / hashlib.sha256(settings.encode()).hexdigest()[:16]
    shelf.mkdir(mode=0o700, parents=True, exist_ok=True)
    return shelf


def _find(shelf: Path, wanted: Container[str]) -> dict[str, Place]:
    places: dict[str, Place] = {}
    for keys in sorted(shelf.glob("*.keys")):
        places |= _open_shard(keys, wanted)
    return places


def _open_shard(keys: Path, wanted: Container[str]) -> dict[str, Place]:
    """Find the wanted rows in a shard. A damaged one has none, so they are computed again."""
    try:
        rows = {
            digest: row for row, digest in enumerate(keys.read_text().split()) if digest in wanted
        }
        if not rows:
            return {}
        shard = np.asarray(_maps.setdefault(keys, np.load(keys.with_suffix(".npy"), mmap_mode="r")))
    except (FileNotFoundError, EOFError, ValueError):
        return {}
    return {digest: (shard, row) for digest, row in rows.items()}


def _write_shard(shelf: Path, digests: Sequence[str], shard: np.ndarray) -> Path:
    stem = shelf / uuid.uuid4().hex
    np.save(stem.with_suffix(".npy"), shard)
    stem.with_suffix(".partial").write_text("\n".join(digests))
    return stem.with_suffix(".partial").replace(stem.with_suffix(".keys"))
