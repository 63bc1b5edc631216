"""Data sets of TensorFlow Datasets, in its ArrayRecord format, which needs no TensorFlow."""

import contextlib
import importlib.util
import io
import sys
import threading
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PIL import Image

from jaxmed.data.formats.pictures import decode_picture
from jaxmed.data.formats.pixels import DecodedImage, from_array
from jaxmed.data.options import Options
from jaxmed.data.record import Listing, Omission, Record, Stored, cause
from jaxmed.data.sources.arrays import as_text
from jaxmed.data.sources.headings import field_named, plain, split_named, unit_named
from jaxmed.errors import JaxmedError, listing

PREFIX = "tfds:"
_READING = threading.Lock()  # A data source opens its files lazily, and is not safe in threads.


@dataclass(frozen=True)
class Example(Stored):
    format = "TFDS"

    name: str
    examples: Any = field(repr=False)
    index: int
    feature: str
    is_float: bool

    def __str__(self) -> str:
        return self.name

    def decode(self) -> DecodedImage:
        with _READING:
            encoded = self.examples[self.index][self.feature]
        if self.is_float:  # TFDS keeps a float's four bytes as the four channels of a PNG.
            return from_array(np.asarray(Image.open(io.BytesIO(encoded))).view(np.float32))
        return decode_picture(bytes(encoded))[0]


def list_tfds(name: str, options: Options, *, training: bool) -> Listing:
    """Read a data set from ``$TFDS_DATA_DIR``. TFDS first prepares one that is not there."""
    try:
        return _list(name, options, training)
    except JaxmedError:
        raise
    except Exception as error:  # TFDS has many errors, and its downloads have more.
        raise JaxmedError(f"cannot read {name}: {cause(error)}") from error


def _list(name: str, options: Options, training: bool) -> Listing:
    import tensorflow_datasets as tfds

    if not importlib.util.find_spec("array_record"):
        raise JaxmedError(
            f"reading {name} needs the package array-record, which tensorflow-datasets installs"
            " only on Linux: install it if there is one for your system, or use an .npz file"
        )
    builder = tfds.builder(name.removeprefix(PREFIX))
    if not builder.is_prepared():
        with contextlib.redirect_stdout(sys.stderr):
            builder.download_and_prepare(file_format="array_record")
    features = builder.info.features
    keys = list(features.keys())
    columns = _find_features(keys, options, name)

    def only(kind: type, role: str) -> str:
        """Take the feature with a usual or a given name, or else the one of its kind."""
        if role in columns and (role == "label" or isinstance(features[columns[role]], kind)):
            return columns[role]
        fitting = [key for key in keys if isinstance(features[key], kind)]
        if len(fitting) != 1:
            raise JaxmedError(
                f"{name} has {len(fitting)} {kind.__name__} features: name one with --{role}-column"
            )
        return fitting[0]

    image = only(tfds.features.Image, "path")
    is_float = features[image].np_dtype == np.float32
    fields: dict[str, str] = {f: columns[f] for f in ("group", "fold") if f in columns}
    fields = fields | {"label": only(tfds.features.ClassLabel, "label")} if training else {}

    def text(key: str, value: Any) -> str:
        if isinstance(features[key], tfds.features.ClassLabel):
            return features[key].int2str(int(value)) if value >= 0 else ""
        return as_text(value)

    group = columns.get("group", "")
    found = Listing(grouped_by=f"the feature {group!r}", unit=unit_named(group) or "group")
    parts = builder.as_data_source(decoders={image: tfds.decode.SkipDecoding()})
    for part, examples in parts.items():
        split = split_named(part)
        if training and not split and len(parts) > 1:
            found.skipped.append(Omission(part, "a split other than train, validation and test"))
            continue
        for index in range(len(examples)):
            example = examples[index] if fields else {}
            values: dict[str, Any] = {role: text(key, example[key]) for role, key in fields.items()}
            source = Example(f"{part}[{index}]", examples, index, image, is_float)
            found.records.append(Record(source, source.name, split=split, **values))
    return found


def _find_features(keys: list[str], options: Options, name: str) -> dict[str, str]:
    """Return the feature for each field: the one that was named, or else one with a usual name."""
    by_word, features = {plain(key): key for key in keys}, {}
    for role, asked in options.columns.items():
        if plain(asked) not in by_word:
            raise JaxmedError(f"{name} has no column {asked!r}: found {listing(keys)}")
        features[role] = by_word[plain(asked)]
    surest = sorted(keys, key=lambda key: key != "label" and unit_named(key) != "patient")
    usual = {field_named(key): key for key in reversed(surest) if key not in features.values()}
    return usual | features
