"""From any source to 8-bit RGB pixels. Training and prediction both read here."""

from pathlib import Path

import numpy as np
from jaxtyping import UInt8
from PIL import Image

from jaxmed.data.pictures import decode_picture
from jaxmed.data.pixels import from_array, from_pillow
from jaxmed.data.record import Source, cause
from jaxmed.errors import JaxmedError


def read_image(
    source: Source, size: int, *, stretch: bool = True
) -> UInt8[np.ndarray, "height width 3"]:
    """Return an image stretched to a square, or else scaled until its longer side is ``size``.

    ``list_images`` gives the sources in a DICOM or MATLAB file.
    """
    try:
        image, _ = decode(source)
    except Exception as error:  # Each decoder has errors of its own.
        name = "an image in memory" if isinstance(source, np.ndarray | Image.Image) else source
        raise JaxmedError(f"cannot read {name}: {cause(error)}") from error
    width, height = (
        size if stretch else max(round(side * size / max(image.size)), 1) for side in image.size
    )
    return np.asarray(image.resize((width, height), Image.Resampling.BICUBIC).convert("RGB"))


def decode(source: Source) -> tuple[Image.Image, str]:
    """Return 8-bit grey or RGB at full size, and the name of the format that held it."""
    if isinstance(source, Path):
        return decode_picture(source)
    if isinstance(source, np.ndarray):
        return from_array(source), "array"
    if isinstance(source, Image.Image):
        return from_pillow(source), "array"
    return source.decode(), source.format
