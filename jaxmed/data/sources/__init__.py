"""The places where people keep images, each read into a ``Listing``."""

import itertools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxmed.data.formats import unsupported
from jaxmed.data.options import Options
from jaxmed.data.record import Listing, Record
from jaxmed.data.sources import spreadsheets, tfds
from jaxmed.data.sources.arrays import as_source, list_arrays, list_npz
from jaxmed.data.sources.files import find_files, open_files
from jaxmed.data.sources.groups import group_by_pattern
from jaxmed.data.sources.labelling import label_folder, label_from_sheet
from jaxmed.data.sources.manifest import list_manifest
from jaxmed.data.sources.masks import skip_masks
from jaxmed.data.sources.split_folders import split_by_folders
from jaxmed.errors import JaxmedError, check_whole, listing

# A path or "tfds:NAME"; images; or a tuple of images, labels and perhaps groups.
Data = str | os.PathLike[str] | np.ndarray | Sequence[Any]

IMAGES_ONLY = Options(split_by_image=True)


def describe(data: Data) -> str:
    return os.fspath(data) if isinstance(data, str | os.PathLike) else "the data"


def list_labelled(data: Data, options: Options) -> Listing:
    """List the images to train or test on, with what the source says of each."""
    if options.class_level is not None:
        check_whole("--class-level", options.class_level, 1, 99)
    if not isinstance(data, str | os.PathLike):
        parts = (
            data if isinstance(data, tuple) and options.labels is None else (data, options.labels)
        )
        if len(parts) > 3 - (options.groups is not None):
            raise JaxmedError(
                "give (images, labels, groups), or the last two by keyword, once each"
            )
        found = list_arrays(*parts, *[] if options.groups is None else [options.groups])
    elif unsupported.is_archive(os.fspath(data)) and _existing(data).is_file():
        raise JaxmedError(f"{data} is {unsupported.ARCHIVE}")
    elif options.groups is not None:
        raise JaxmedError("groups= goes with arrays: for files, use group_pattern= or a manifest")
    elif options.labels is not None:
        if not (isinstance(options.labels, str | os.PathLike) and _existing(data).is_dir()):
            raise JaxmedError("--labels takes a sheet, and goes with a folder of images")
        found = _list_folder(_existing(data), training=True)
        if found.records:
            found = label_from_sheet(found, _existing(data), _existing(options.labels), options)
    elif (listed := _list_collection(data, options, training=True)) is not None:
        found = listed
    elif not _existing(data).is_dir():
        raise JaxmedError(f"{data} is not a folder, a CSV, TSV or Excel manifest, or an .npz file")
    elif (found := _list_folder(_existing(data), training=True)).records:
        found = label_folder(found, _existing(data), options)
    if found.rows:
        split_by_folders(found)
    if options.strata and not all(record.strata for record in found.records):
        raise JaxmedError("--by needs a manifest or a sheet to take its column from")
    if options.group_pattern:
        group_by_pattern(found, options.group_pattern)
    return found


def list_images(*inputs: Any, options: Options = IMAGES_ONLY) -> Listing:
    """List the images in files, folders, arrays or anything else that ``fit`` reads, in order."""
    found = Listing()
    for is_file, run in itertools.groupby(inputs, _is_image_file):
        if is_file:
            files = [Record(_existing(path), os.fspath(path)) for path in run]
            found.extend(open_files(Listing(files), training=False, named=True))
            continue
        for one in run:
            if isinstance(one, str | os.PathLike):
                listed = _list_collection(one, options, training=False)
                found.extend(listed or _list_folder(_existing(one), training=False))
            else:
                found.records.append(Record(as_source(one), f"images[{len(found.records)}]"))
    return found


def _list_collection(
    data: str | os.PathLike[str], options: Options, *, training: bool
) -> Listing | None:
    """Read a source that names its own images. Any other gives None."""
    if os.fspath(data).startswith(tfds.PREFIX):
        return tfds.list_tfds(os.fspath(data), options, training=training)
    path = _existing(data)
    if path.is_file() and path.suffix.lower() in spreadsheets.SUFFIXES:
        return list_manifest(path, options, training=training)
    if path.is_file() and path.suffix.lower() == ".npz":
        return list_npz(path, training=training)
    return None


def _list_folder(folder: Path, *, training: bool) -> Listing:
    found = open_files(find_files(folder), training=training, named=False)
    skip_masks(found)
    if not (found.records or found.unreadable):
        others = listing(f"{name} is {reason}" for name, reason in found.skipped[:3])
        raise JaxmedError(f"{folder} holds no images" + (others and f": {others}"))
    return found


def _is_image_file(path: Any) -> bool:
    if not isinstance(path, str | os.PathLike) or os.fspath(path).startswith(tfds.PREFIX):
        return False
    return _existing(path).is_file() and Path(path).suffix.lower() not in {
        *spreadsheets.SUFFIXES,
        ".npz",
    }


def _existing(name: str | os.PathLike[str]) -> Path:
    path = Path(name).expanduser()
    if not path.exists():
        raise JaxmedError(f"{path} does not exist")
    return path
