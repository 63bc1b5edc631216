"""Data sets of TensorFlow Datasets, in its ArrayRecord format, which needs no TensorFlow."""

import contextlib
import io
import sys
import threading
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PIL import Image

from jaxmed.data.options import Options
from jaxmed.data.pictures import decode_picture
from jaxmed.data.pixels import Pixels, from_array
from jaxmed.data.record import Listing, Omission, Record, Stored, cause
from jaxmed.data.sources.arrays import as_text
from jaxmed.data.sources.headings import find_columns, split_named
from jaxmed.errors import JaxmedError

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

    def decode(self) -> Pixels:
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

    builder = tfds.builder(name.removeprefix(PREFIX))
    if not builder.is_prepared():
        with contextlib.redirect_stdout(sys.stderr):
            builder.download_and_prepare(file_format="array_record")
    features = builder.info.features
    keys = list(features.keys())
    columns = {f: keys[at] for f, at in find_columns(keys, options.columns, name).items()}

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

    found = Listing(grouped_by=f"the feature {columns.get('group')!r}")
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
