"""From any source to 8-bit RGB pixels. Training and prediction both read here."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import UInt8
from PIL import Image

from jaxmed.data.formats.pictures import decode_picture
from jaxmed.data.formats.pixels import DecodedImage, checksum, from_array, from_pillow
from jaxmed.data.record import Source, Stored, cause
from jaxmed.data.transforms.scale import Scale
from jaxmed.errors import JaxmedError


def read_image(
    source: Source, size: int, *, stretch: bool = True
) -> UInt8[np.ndarray, "height width 3"]:
    """Return an image stretched to a square, or else scaled until its longer side is ``size``.

    ``list_images`` gives the sources in a DICOM or MATLAB file. An image of more than 8 bits is
    shown by its own levels, unless the source is ``Scaled``.
    """
    try:
        image, _ = decode(source)
    except Exception as error:  # Each decoder has errors of its own.
        raise JaxmedError(f"cannot read {_name(source)}: {cause(error)}") from error
    width, height = (
        size if stretch else max(round(side * size / max(image.size)), 1) for side in image.size
    )
    return np.asarray(image.resize((width, height), Image.Resampling.BICUBIC).convert("RGB"))


def decode(source: Source) -> tuple[Image.Image, str]:
    """Return 8-bit grey or RGB at full size, and the name of the format that held it."""
    pixels, stored_as = load(source)
    return Scale().show(pixels), stored_as


def load(source: Source) -> tuple[DecodedImage, str]:
    """Like ``decode``, but leave an image of more than 8 bits in its own units."""
    if isinstance(source, Path):
        return decode_picture(source)
    if isinstance(source, np.ndarray):
        return from_array(source), "array"
    if isinstance(source, Image.Image):
        return from_pillow(source), "array"
    return source.decode(), source.format


@dataclass(frozen=True, eq=False)
class Scaled(Stored):
    """A source as a model sees it: through the scale that the model learnt."""

    format = "scaled"

    source: Source
    scale: Scale

    def __str__(self) -> str:
        return _name(self.source)

    def decode(self) -> Image.Image:
        return self.scale.show(load(self.source)[0])


@dataclass(frozen=True, eq=False)
class Verified(Stored):
    """A source that gives the pixels it gave before, or an error.

    What is computed from it can therefore be cached under the digest of that first reading.
    """

    format = "verified"

    source: Source
    checksum: int

    def __str__(self) -> str:
        return _name(self.source)

    def decode(self) -> DecodedImage:
        pixels, _ = load(self.source)
        if checksum(pixels) != self.checksum:
            raise ValueError("it has changed since this run first read it: start the run again")
        return pixels


def _name(source: Source) -> str:
    return "an image in memory" if isinstance(source, np.ndarray | Image.Image) else str(source)
