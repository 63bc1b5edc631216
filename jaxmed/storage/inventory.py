"""Which files in a folder a job wrote, and whether they are still as it left them.

A result's description, such as ``run.json``, has the SHA-256 of each of its other files under
``files``. Results of format 1 have no such list, so their files are known by their names.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

_TESTED = (
    r"metrics\.json|(predictions|split)\.csv|(report|cases)\.html"
    r"|figures/(confusion-(ensemble|by-patient|MEMBER)|curves-(roc|reliability)"
    r"|(member-confusion|training|search)-(MEMBER)(-autoencoder|-channels)?)\.svg"
)
_CHECKPOINT = (
    r"_METADATA|_CHECKPOINT_METADATA|commit_success\.txt"
    r"|(ocdbt\.process_\d+/)?(manifest\.ocdbt|d/[0-9a-f]{32})"
)
FORMAT_1_NAMES = {
    "run": rf"{_TESTED}|trials\.csv|settings\.toml|seen\.npy|model/({_CHECKPOINT})",
    "evaluation": _TESTED,
    "comparison": (
        r"(results|summary)\.csv|curves\.npz"
        r"|(un)?shifted-(table\.tex|convergence\.pdf|critical-difference\.pdf)"
    ),
}


def take(folder: Path) -> dict[str, str]:
    """Return the checksum of every file under ``folder``, by its relative name."""
    return {name: _checksum(folder / name) for name in _names(folder)}


def is_description(file: Path) -> bool:
    """Tell jaxmed's ``run.json``, and its like, from another program's."""
    try:
        return "jaxmed" in json.loads(file.read_bytes())["versions"]
    except (OSError, ValueError, KeyError, TypeError):
        return False


def unchanged(description: Path, kind: str) -> list[str]:
    """Name the files beside a description that are its result's, and that nobody has edited."""
    folder, content = description.parent, json.loads(description.read_bytes())
    if (files := content.get("files")) is None:
        members = (re.sub(r"\W+", "-", name).lower() for name in content.get("members", ()))
        pattern = FORMAT_1_NAMES[kind].replace("MEMBER", "|".join(members))
        return [name for name in _names(folder) if re.fullmatch(pattern, name)]
    present = (name for name in _names(folder) if name in files)
    return [name for name in present if _checksum(folder / name) == files[name]]


def changed(folder: Path, description: Mapping[str, Any], prefix: str) -> list[str]:
    """Name the listed files under ``prefix`` that are missing, or not as they were written."""
    return [
        name
        for name, checksum in description.get("files", {}).items()
        if name.startswith(prefix)
        and not ((folder / name).is_file() and _checksum(folder / name) == checksum)
    ]


def _names(folder: Path) -> list[str]:
    files = (file for file in folder.rglob("*") if file.is_file())
    return sorted(file.relative_to(folder).as_posix() for file in files)


def _checksum(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
