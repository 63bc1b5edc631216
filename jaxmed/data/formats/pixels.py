"""What a decoder returns: an 8-bit picture, or a scan whose values have yet to be given greys."""

import functools
import zlib
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from PIL import ExifTags, Image, ImageOps

from jaxmed.data.formats.levels import Intensities, Levels

MOST_PIXELS = 64_000_000


@dataclass(frozen=True, eq=False)
class Scan:
    """Values in any unit, of which the higher are the brighter. A ``Scale`` makes it a picture.

    Attributes:
        values: Height × width, with a last axis of three for colour.
        opacity: From 0 to 1, in a shape that broadcasts against the values.
        aspect: A pixel's height divided by its width.
    """

    values: Intensities
    opacity: np.ndarray | None = None
    aspect: float = 1

    @functools.cached_property
    def levels(self) -> Levels:
        return Levels.of(self.values)

    def picture(self, greys: Float[np.ndarray, "height width *channel"]) -> Image.Image:
        """Return the 8-bit picture in which the values have these greys, from 0 to 1."""
        if self.opacity is not None:
            greys = np.clip(greys, 0, 1) * self.opacity
        return with_square_pixels(from_unit_range(greys), self.aspect)


DecodedImage = Image.Image | Scan  # The picture is 8-bit grey or RGB.


def checksum(pixels: DecodedImage) -> int:
    """Return a number that changes with the pixels. It is quick, and no proof against forgery."""
    if isinstance(pixels, Image.Image):
        return zlib.crc32(pixels.tobytes(), pixels.width)
    total = zlib.crc32(repr((pixels.values.shape, pixels.values.dtype, pixels.aspect)).encode())
    for array in (pixels.values, pixels.opacity):
        total = total if array is None else zlib.crc32(np.ascontiguousarray(array).data, total)
    return total


def check_size(height: int, width: int) -> None:
    if height * width > MOST_PIXELS:
        raise ValueError(f"more than {MOST_PIXELS:,} pixels")


def from_unit_range(greys: np.ndarray) -> Image.Image:
    return Image.fromarray(np.rint(255 * np.clip(greys, 0, 1)).astype(np.uint8))


def from_array(values: np.ndarray) -> DecodedImage:
    """Read height × width, with a last axis for grey or RGB and then alpha if there is one."""
    if values.dtype.kind not in "biuf":
        raise ValueError(f"an array of {values.dtype}, not of numbers")
    if not values.size or values.ndim not in (2, 3) or np.atleast_3d(values).shape[2] > 4:
        raise ValueError(f"shape {values.shape} is not height × width, with up to 4 channels")
    check_size(*values.shape[:2])
    values = np.atleast_3d(values)
    if values.dtype == np.uint8:
        return from_pillow(Image.fromarray(values[..., 0] if values.shape[2] == 1 else values))
    if values.dtype == np.float16:  # It cannot hold the largest white.
        values = values.astype(np.float32)
    colours, alpha = np.split(values, [1 if values.shape[2] < 3 else 3], axis=2)
    if colours.shape[2] == 1:
        colours, alpha = colours[..., 0], alpha[..., 0] if alpha.size else alpha
    return Scan(colours, alpha / (alpha.max() or 1) if alpha.size else None)


def from_pillow(image: Image.Image) -> DecodedImage:
    """Turn an image upright, and lay any transparency over black."""
    check_size(*image.size)
    image.load()
    if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:  # Otherwise it would be copied.
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # Pillow would clip these to white.
        return from_array(np.asarray(image))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return image if image.mode in ("L", "RGB") else image.convert("RGB")


def invert(negative: Intensities, top: float) -> Intensities:
    """Return the positive of an image whose least value is white, and whose ``top`` is black.

    A widened 8-bit picture is mirrored within its own range, so that it stays one.

    >>> invert(np.array([[0, 1600]]), 65535), invert(np.array([[0, 1601]]), 65535)
    (array([[4080., 2480.]]), array([[65535., 63934.]]))
    """
    values, levels = negative.astype(float), Levels.of(negative)
    if levels.high <= 4095 and levels.high % 16 == 15 and (values % 16 == 15).all():
        return 4095 - values  # It was widened by 16, and then inverted in 12 bits.
    return (levels.white or top) - values


def with_square_pixels(image: Image.Image, aspect: float) -> Image.Image:
    """Enlarge one side of an image whose pixels are ``aspect`` times as high as they are wide."""
    if abs(aspect - 1) < 0.01:
        return image
    size = round(image.width / min(aspect, 1)), round(image.height * max(aspect, 1))
    check_size(*size)
    return image.resize(size, Image.Resampling.BICUBIC)
