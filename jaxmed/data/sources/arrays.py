"""Images in arrays: from Python, or in an ``.npz`` file such as MedMNIST's."""

import math
import os
import shutil
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from jaxmed.data.record import Listing, Omission, Record, Source, Stored, cause
from jaxmed.data.sources.files import open_files
from jaxmed.data.sources.headings import split_named
from jaxmed.errors import JaxmedError, listing

MOST_ARRAY_BYTES = 16 << 30
KINDS = {"images": "images", "x": "images", "labels": "labels", "y": "labels", "groups": "groups"}


def list_arrays(images: Any, labels: Any = None, groups: Any = None) -> Listing:
    """Take images as arrays, Pillow images or paths, with a label and perhaps a group for each."""
    if labels is None or isinstance(labels, str | os.PathLike):
        raise JaxmedError("images in memory need labels=, with a label for each")
    records = _records({"images": images, "labels": labels, "groups": groups}, "images")
    named = [r._replace(name=r.path.as_posix()) if isinstance(r.path, Path) else r for r in records]
    given = Listing(named, grouped_by="the groups that were given")
    return open_files(given, training=True, named=True)


def list_npz(file: Path, *, training: bool) -> Listing:
    """Read ``images`` and ``labels``, or the same for each split: ``train_images`` and so on."""
    found, parts = Listing(grouped_by="the array of groups"), dict[str, dict[str, str]]()
    try:
        with zipfile.ZipFile(file) as archive:
            for member in archive.namelist():
                words = member.removesuffix(".npy").lower().split("_")
                kinds, others = [KINDS[w] for w in words if w in KINDS], {*words} - {*KINDS}
                split = split_named("".join(others))
                if len(kinds) == 1 and (split or not others):
                    parts.setdefault(split, {})[kinds[0]] = member
                else:
                    found.skipped.append(Omission(member, "not an array of images or labels"))
            needed = {"images", "labels"} if training else {"images"}
            if not parts or any(needed - {*members} for members in parts.values()):
                raise ValueError(
                    "it needs images and labels, or train_images, train_labels and so on,"
                    f" and has {listing(archive.namelist(), 6)}"
                )
            for split, members in parts.items():
                wanted = [kind for kind in members if training or kind != "labels"]
                arrays = {kind: _map_array(archive, members[kind]) for kind in wanted}
                records = _records(arrays, members["images"].removesuffix(".npy"))
                found.records += [record._replace(split=split) for record in records]
    except JaxmedError:
        raise
    except Exception as error:  # A damaged archive fails in the zip, its codec or NumPy.
        raise JaxmedError(f"cannot read {file}: {cause(error)}") from error
    return found


def _map_array(archive: zipfile.ZipFile, member: str) -> np.ndarray:
    """Unpack an array into a nameless temporary file, and map that. Its header is checked first."""
    with archive.open(member) as stream:
        is_old = np.lib.format.read_magic(stream) == (1, 0)
        read = (
            np.lib.format.read_array_header_1_0 if is_old else np.lib.format.read_array_header_2_0
        )
        shape, by_columns, dtype = read(stream)
        if dtype.hasobject:
            raise ValueError(f"{member} is a pickle, which is never loaded: save plain arrays")
        size = math.prod(shape) * dtype.itemsize
        if max(size, archive.getinfo(member).file_size) > MOST_ARRAY_BYTES:
            raise ValueError(f"{member} is larger than {MOST_ARRAY_BYTES >> 30} GiB")
        if not size:
            return np.empty(shape, dtype)
        with tempfile.TemporaryFile() as unpacked:
            shutil.copyfileobj(stream, unpacked)
            order: Any = "F" if by_columns else "C"
            return np.asarray(np.memmap(unpacked, dtype, "r", shape=shape, order=order))


def _records(arrays: dict[str, Any], name: str) -> list[Record]:
    images = arrays["images"]
    if shape := getattr(images, "shape", ())[1:]:
        images = np.asarray(images)
        if len(shape) < 2 or shape[2:] not in [(), (1,), (2,), (3,), (4,)]:
            raise JaxmedError(
                f"{name} has shape {images.shape}, not images × height × width with up to 4"
                " channels last: volumes are not supported"
            )
    labels, groups = (_texts(arrays.get(kind), len(images), kind) for kind in ("labels", "groups"))
    if any(groups) and not all(groups):
        raise JaxmedError(f"{name}[{groups.index('')}] has no group")
    return [
        Record(as_source(image), f"{name}[{index}]", label, group)
        for index, (image, label, group) in enumerate(zip(images, labels, groups, strict=True))
    ]


def as_source(image: Any) -> Source:
    if isinstance(image, str | os.PathLike):
        return Path(image).expanduser()
    return image if isinstance(image, Image.Image | Stored) else np.asarray(image)


def _texts(values: Any, count: int, kind: str) -> list[str]:
    if values is None:
        return [""] * count
    array = np.asarray(values, object)
    if array.shape not in [(count,), (count, 1)]:
        raise JaxmedError(
            f"the {kind} have shape {array.shape}, but {count} images need exactly one each"
        )
    return [as_text(value) for value in array.ravel()]


def as_text(value: Any) -> str:
    """Write a label or an identifier. None, NaN and pandas' NA are missing, and 1.0 is 1."""
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else str(value).removesuffix(".0")
    if isinstance(value, bytes):
        return value.decode().strip()
    return "" if value is None or repr(value) == "<NA>" else str(value).strip()
