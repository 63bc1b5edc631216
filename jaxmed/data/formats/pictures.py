"""The usual picture formats. Pillow reads all but the deep images that it would truncate."""

import io
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image
from PIL.TiffImagePlugin import TiffImageFile

from jaxmed.data.formats.pixels import DecodedImage, check_size, from_array, from_pillow, invert
from jaxmed.data.formats.unsupported import describe_content

SUFFIXES = frozenset(
    {".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
    | {".pbm", ".pgm", ".pnm", ".ppm"}
)
FORMATS = ("BMP", "JPEG", "PNG", "GIF", "PPM", "TIFF", "WEBP")
TIFF_MARKS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# The axes to reverse for each EXIF orientation. From 5 on, the axes are swapped first.
REVERSED_AXES = {2: (1,), 3: (0, 1), 4: (0,), 6: (1,), 7: (0, 1), 8: (0,)}


def decode_picture(file: Path | bytes) -> tuple[DecodedImage, str]:
    """Return the image, and how it was stored: its format and Pillow's mode."""
    with file.open("rb") if isinstance(file, Path) else io.BytesIO(file) as stream:
        try:
            image = Image.open(stream, formats=FORMATS)
        except Image.UnidentifiedImageError:
            stream.seek(0)
            if (start := stream.read(16)).startswith(TIFF_MARKS):
                return _deep_tiff(stream), "TIFF deep"
            unknown = f"not a {'/'.join(FORMATS)} image"
            raise ValueError(describe_content(start) or unknown) from None
        check_size(*image.size)
        if image.format == "PNG" and image.mode.startswith("RGB") and ";16" in str(image.tile):
            return _deep_png(stream, image), "PNG deep"
        if image.format == "GIF" and getattr(image, "is_animated", False):
            raise ValueError("an animation of several images")
        if isinstance(image, TiffImageFile):
            if max(image.tag_v2.get(ExifTags.Base.BitsPerSample, [1])) > 8 and image.mode != "CMYK":
                return _deep_tiff(stream), "TIFF deep"
            _check_single(stream)
        return from_pillow(image), f"{image.format} {image.mode}"


def _deep_png(stream: BinaryIO, header: Image.Image) -> DecodedImage:
    import imagecodecs

    orientation = header.getexif().get(ExifTags.Base.Orientation, 1)
    stream.seek(0)
    return from_array(_upright(imagecodecs.png_decode(stream.read()), orientation))


def _deep_tiff(stream: BinaryIO) -> DecodedImage:
    import tifffile

    _check_single(stream)
    with tifffile.TiffFile(stream, offset=0) as tiff:
        page = tiff.pages.first
        check_size(page.imagelength, page.imagewidth)
        values = page.asarray().transpose(1, 2, 0) if page.axes == "SYX" else page.asarray()
        if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE:
            values = invert(values, 2**page.bitspersample - 1 if values.dtype.kind == "u" else 0)
        return from_array(_upright(values, page.tags.valueof("Orientation", 1)))


def _check_single(stream: BinaryIO) -> None:
    import tifffile

    with tifffile.TiffFile(stream, offset=0) as tiff:
        if any(not page.aspage().is_reduced for page in tiff.pages[1:]):  # Previews are fine.
            raise ValueError("a stack of several images")


def _upright(values: np.ndarray, orientation: int) -> np.ndarray:
    swapped = values.swapaxes(0, 1) if 5 <= orientation <= 8 else values
    return np.flip(swapped, REVERSED_AXES.get(orientation, ()))
