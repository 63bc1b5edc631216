"""What a long job has done so far, kept so that the same job can carry on after any interruption.

Jobs are deterministic, so a resumed one starts from the top and looks up each costly result instead
of computing it. An optimizer that is told the same fitness values reaches the same state.
"""

import hashlib
import json
import shutil
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from jaxmed import hosts
from jaxmed.errors import JaxmedError, listing
from jaxmed.introspection import stable_repr
from jaxmed.storage.checkpoints import load_arrays, save_arrays

SECONDS = 20  # Unfinished work is saved this often.
JOB = "job.json"


@dataclass
class _Store:
    """An entry is a checkpoint called ``<name>.<serial>``. A newer one replaces the older."""

    folder: Path | None = None
    job: str = ""
    found: dict[str, Any] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)


@dataclass(frozen=True)
class Journal:
    """One place in a journal. Values are what JSON holds, and NumPy arrays.

    ``Journal()`` keeps nothing.
    """

    _store: _Store = field(default_factory=_Store)
    _name: str = "top"

    def under(self, *parts: object) -> "Journal":
        """Return the place within this one that ``parts`` name.

        The name comes from their ``repr`` without addresses, so it is the same in every process.
        Two functions of one name thus name one place.
        """
        name = hashlib.sha256(stable_repr((self._name, parts)).encode()).hexdigest()[:20]
        return replace(self, _name=name)

    @property
    def is_resumed(self) -> bool:
        return bool(self._store.found)

    @property
    def is_written(self) -> bool:
        return self._store.folder is not None

    def get(self) -> Any:
        """Return what an earlier attempt left here, or None."""
        return self._store.found.get(self._name)

    def put(self, value: Any) -> None:
        """Replace what is here. None only removes it."""
        with self._store.lock:
            if (folder := self._store.folder) is None:
                return
            older = [*folder.glob(f"{self._name}.*")]
            if value is not None:
                if not (folder / JOB).exists():
                    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                    (folder / f"{JOB}.partial").write_text(self._store.job)
                    (folder / f"{JOB}.partial").replace(folder / JOB)
                serial = max((int(entry.suffixes[0][1:]) + 1 for entry in older), default=0)
                save_arrays(folder / f"{self._name}.{serial:08}", _pack(value))
            for entry in older:
                shutil.rmtree(entry)


class Autosave:
    """Times the saving of unfinished work at one ``place``, so many ``times`` in ``SECONDS``."""

    def __init__(self, place: Journal, times: int = 1) -> None:
        self._place, self._interval, self._saved = place, SECONDS / times, time.monotonic()

    @property
    def is_due(self) -> bool:
        """Whether it is time to ``put``. It never is in a journal that keeps nothing."""
        return self._place.is_written and time.monotonic() - self._saved >= self._interval

    def put(self, value: Any) -> None:
        """Save a value, and start the clock again."""
        self._place.put(value)
        self._saved = time.monotonic()


@contextmanager
def open_journal(
    folder: Path | None, job: Mapping[str, Any], remedy: str, start_over: bool = False
) -> Iterator[Journal]:
    """Keep a journal in ``folder``, and remove it once the job has succeeded.

    ``job`` holds all that the results depend on. The journal of another job is refused, or with
    ``start_over`` discarded. Among several processes, all read the lead's and the lead writes.
    """
    text = json.dumps(job, default=np.generic.item)

    def read() -> dict[str, Any]:
        if folder is None:
            return {}
        changed = _changes(folder / JOB, json.loads(text))
        if changed and not start_over:
            raise JaxmedError(
                f"the unfinished job in {folder.parent} differs in {listing(changed, 3)}:"
                f" repeat it as it was, choose another folder, or {remedy}"
            )
        if changed or not is_unfinished(folder):
            _remove(folder)
        return _entries(folder)

    found = hosts.from_lead(read)
    own = folder if hosts.is_lead() else None
    store = _Store(own, text, found)
    try:
        yield Journal(store)
    finally:
        with store.lock:  # An abandoned thread may still be about to write.
            store.folder = None
    if own is not None:
        _remove(own)


def is_unfinished(folder: Path) -> bool:
    return (folder / JOB).is_file()


def differences(before: Any, now: Any, path: str = "") -> list[str]:
    """Name each value in which two jobs differ."""
    if before == now:
        return []
    if isinstance(before, dict) and isinstance(now, dict):
        pairs = {key: (before.get(key), now.get(key)) for key in before | now}
        return [line for key in pairs for line in differences(*pairs[key], f"{path} {key}".strip())]
    short = len(f"{before}{now}") < 60
    return [f"{path} (was {before}, now {now})" if short else path]


def _changes(file: Path, job: Mapping[str, Any]) -> list[str]:
    try:
        return differences(json.loads(file.read_bytes()), job) if file.is_file() else []
    except ValueError:
        return [f"{JOB}, which is damaged"]


def _entries(folder: Path) -> dict[str, Any]:
    found = {}
    for entry in sorted(folder.glob("*." + "[0-9]" * 8)):
        with suppress(Exception):  # A damaged entry is computed again.
            found[entry.stem] = _unpack(load_arrays(entry))
    return found


def _remove(folder: Path) -> None:
    (folder / JOB).unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)


def _pack(value: Any) -> dict[str, np.ndarray]:
    """Orbax pays for each array, so all of them go in one, and JSON says where each lies."""
    data = bytearray(1)

    def stow(array: np.ndarray) -> dict[str, Any]:
        data.extend(array.tobytes())
        return {"<array>": [array.shape, array.dtype.str, len(data) - array.nbytes]}

    tree = json.dumps(value, default=stow).encode()
    return {"tree": np.frombuffer(tree, np.uint8), "data": np.frombuffer(data, np.uint8)}


def _unpack(packed: Mapping[str, np.ndarray]) -> Any:
    def fetch(node: dict[str, Any]) -> Any:
        if "<array>" not in node:
            return node
        shape, dtype, offset = node["<array>"]
        return np.ndarray(shape, dtype, packed["data"], offset).copy()

    return json.loads(packed["tree"].tobytes(), object_hook=fetch)
