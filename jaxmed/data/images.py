"""From an image file or array to 8-bit RGB pixels. Training and prediction both read here."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import UInt8
from PIL import Image, ImageOps

from jaxmed.errors import JaxmedError, listing
from jaxmed.hardware import thread_map
from jaxmed.progress import SILENT, Progress

SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})
FORMATS = ("BMP", "JPEG", "PNG", "TIFF", "WEBP")
MOST_PIXELS = 64_000_000

Source = Path | np.ndarray | Image.Image


def read_image(
    source: Source, size: int, *, stretch: bool = True
) -> UInt8[np.ndarray, "height width 3"]:
    """Return an image stretched to a square, or else scaled until its longer side is ``size``."""
    image = _decode(source)
    width, height = (
        size if stretch else max(round(side * size / max(image.size)), 1) for side in image.size
    )
    return np.asarray(image.resize((width, height), Image.Resampling.BICUBIC))


def digest_images(sources: Sequence[Source], progress: Progress = SILENT) -> list[str]:
    """Decode every image and return a hash of its pixels, or name all that cannot be read."""

    def attempt(source: Source) -> str | JaxmedError:
        try:
            image = _decode(source)
        except JaxmedError as error:
            return error
        return hashlib.sha256(repr(image.size).encode() + image.tobytes()).hexdigest()[:32]

    digests, failures = [], []
    with progress.stage("Reading images", len(sources)) as advance:
        for outcome in thread_map(attempt, sources):
            if isinstance(outcome, str):
                digests.append(outcome)
            else:
                failures.append(outcome)
            advance(1)
        if failures:
            count = f"{len(failures)} of {len(sources)} images"
            raise JaxmedError(f"cannot read {count}: {listing(failures)}")
    return digests


def _decode(source: Source) -> Image.Image:
    name = "an image in memory" if isinstance(source, np.ndarray | Image.Image) else source
    try:
        if isinstance(source, np.ndarray):
            return _from_array(source)
        if isinstance(source, Image.Image):
            return _to_rgb(source)
        with Image.open(source, formats=FORMATS) as image:
            if image.width * image.height > MOST_PIXELS:
                raise ValueError(f"more than {MOST_PIXELS:,} pixels")
            if image.format == "TIFF" and getattr(image, "n_frames", 1) > 1:
                raise ValueError("a stack of several images")
            loses_low_byte = image.mode.startswith("RGB") and ";16" in str(image.tile)
            decoded = _to_rgb(image)
            if loses_low_byte and np.asarray(decoded).max() < 64:
                raise ValueError("16-bit colour that would be read nearly black: save it as grey")
            return decoded
    except Image.UnidentifiedImageError as error:
        raise JaxmedError(f"{name} (not a {'/'.join(FORMATS)} image)") from error
    except (OSError, SyntaxError, TypeError, ValueError, Image.DecompressionBombError) as error:
        raise JaxmedError(f"{name} ({getattr(error, 'strerror', None) or error})") from error


def _to_rgb(image: Image.Image) -> Image.Image:
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # Pillow would clip these to white.
        return _from_array(np.asarray(image))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return image.convert("RGB")


def _from_array(pixels: np.ndarray) -> Image.Image:
    """Read floats in [0, 1], and any values in [0, 255], as they are; stretch other ranges."""
    if pixels.ndim == 3 and pixels.shape[-1] == 1:
        pixels = pixels[..., 0]
    if not pixels.size or pixels.ndim < 2 or pixels.shape[2:] not in [(), (3,), (4,)]:
        raise ValueError(f"shape {pixels.shape} is not height × width, with 1, 3 or 4 channels")
    low, high = float(pixels.min()), float(pixels.max())
    if not np.isfinite(high - low):
        raise ValueError("pixels that are not finite")
    white = 1 if pixels.dtype.kind in "bf" and high <= 1 else 255
    low, span = (0.0, white) if low >= 0 and high <= white else (low, high - low or 1)
    return _to_rgb(Image.fromarray(np.rint((pixels - low) * (255 / span)).astype(np.uint8)))
