"""PNG, JPEG, BMP, TIFF and WebP. Pillow reads all but the deep images that it would truncate."""

import io
from pathlib import Path

from PIL import ExifTags, Image

from jaxmed.data.pixels import check_size, from_array, from_pillow

SUFFIXES = frozenset({".bmp", ".jfif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})
FORMATS = ("BMP", "JPEG", "PNG", "TIFF", "WEBP")
TIFF_MARKS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
STACK = "a stack of several images"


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
        if image.format == "TIFF" and getattr(image, "n_frames", 1) > 1:
            raise ValueError(STACK)
        if image.mode.startswith("RGB"):
            if image.format == "PNG" and ";16" in str(image.tile):
                return _deep_png(stream, image), "PNG deep"
            if image.format == "TIFF" and 16 in image.getexif()[ExifTags.Base.BitsPerSample]:
                return _deep_tiff(stream), "TIFF deep"
        return from_pillow(image), f"{image.format} {image.mode}"


def _deep_png(stream: io.BufferedIOBase, header: Image.Image) -> Image.Image:
    import imagecodecs

    orientation = header.getexif().get(ExifTags.Base.Orientation, 1)
    stream.seek(0)
    return _upright(from_array(imagecodecs.png_decode(stream.read())), orientation)


def _deep_tiff(stream: io.BufferedIOBase) -> Image.Image:
    import tifffile

    stream.seek(0)
    with tifffile.TiffFile(stream) as tiff:  # type: ignore[arg-type]
        if len(tiff.pages) != 1:
            raise ValueError(STACK if tiff.pages else "a damaged TIFF file")
        page = tiff.pages.first
        check_size(page.imagelength, page.imagewidth)
        values = page.asarray()
        image = from_array(values.transpose(1, 2, 0) if page.axes == "SYX" else values)
        return _upright(image, page.tags.valueof("Orientation", 1))


def _upright(image: Image.Image, orientation: int) -> Image.Image:
    image.getexif()[ExifTags.Base.Orientation] = orientation
    return from_pillow(image)
