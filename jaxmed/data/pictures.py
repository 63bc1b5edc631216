"""PNG, JPEG, BMP, TIFF and WebP. Pillow reads all but the deep images that it would truncate."""

import io
from pathlib import Path
from typing import BinaryIO

from PIL import ExifTags, Image, ImageOps
from PIL.TiffImagePlugin import TiffImageFile

from jaxmed.data.pixels import check_size, from_array, from_pillow

SUFFIXES = frozenset({".bmp", ".jfif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})
FORMATS = ("BMP", "JPEG", "PNG", "TIFF", "WEBP")
TIFF_MARKS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def decode_picture(file: Path | bytes) -> tuple[Image.Image, str]:
    """Return the image, and how it was stored: its format and Pillow's mode."""
    with file.open("rb") if isinstance(file, Path) else io.BytesIO(file) as stream:
        try:
            image = Image.open(stream, formats=FORMATS)
        except Image.UnidentifiedImageError:
            stream.seek(0)
            if stream.read(4) in TIFF_MARKS:
                return _deep_tiff(stream), "TIFF deep"
            raise ValueError(f"not a {'/'.join(FORMATS)} image") from None
        check_size(*image.size)
        if image.format == "PNG" and image.mode.startswith("RGB") and ";16" in str(image.tile):
            return _deep_png(stream, image), "PNG deep"
        if isinstance(image, TiffImageFile):
            if max(image.tag_v2.get(ExifTags.Base.BitsPerSample, [1])) > 8 and image.mode != "CMYK":
                return _deep_tiff(stream), "TIFF deep"
            _check_single(stream)
        return from_pillow(image), f"{image.format} {image.mode}"


def _deep_png(stream: BinaryIO, header: Image.Image) -> Image.Image:
    import imagecodecs

    orientation = header.getexif().get(ExifTags.Base.Orientation, 1)
    stream.seek(0)
    return _upright(from_array(imagecodecs.png_decode(stream.read())), orientation)


def _deep_tiff(stream: BinaryIO) -> Image.Image:
    import tifffile

    _check_single(stream)
    with tifffile.TiffFile(stream, offset=0) as tiff:
        page = tiff.pages.first
        check_size(page.imagelength, page.imagewidth)
        values = page.asarray()
        image = from_array(values.transpose(1, 2, 0) if page.axes == "SYX" else values)
        if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE:
            image = ImageOps.invert(image)
        return _upright(image, page.tags.valueof("Orientation", 1))


def _check_single(stream: BinaryIO) -> None:
    import tifffile

    with tifffile.TiffFile(stream, offset=0) as tiff:
        if any(not page.aspage().is_reduced for page in tiff.pages[1:]):  # Previews are fine.
            raise ValueError("a stack of several images")


def _upright(image: Image.Image, orientation: int) -> Image.Image:
    image.getexif()[ExifTags.Base.Orientation] = orientation
    return from_pillow(image)
