"""From stored values of any depth to 8 bits."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

MOST_PIXELS = 64_000_000
WIDENINGS = (257, 256, 16, 1)  # What programs multiply 8-bit values by, in a wider type.


class Levels(NamedTuple):
    """The range of some values, and those of the ``WIDENINGS`` that divide them all."""

    low: float
    high: float
    widenings: frozenset[int] = frozenset()

    @classmethod
    def of(cls, values: np.ndarray) -> "Levels":
        if values.dtype == np.uint8:
            return cls(0, 255, frozenset({1}))
        low, high = float(values.min()), float(values.max())
        if not np.isfinite(high - low):
            raise ValueError("pixels that are not finite")
        possible = (step for step in WIDENINGS if (high > 255 or step == 1) and high % step == 0)
        return cls(low, high, frozenset(step for step in possible if not (values % step).any()))

    @classmethod
    def spanning(cls, parts: Sequence["Levels"]) -> "Levels":
        lows, highs, widenings = zip(*parts, strict=True)
        return cls(min(lows), max(highs), frozenset.intersection(*widenings))

    def scale(self, values: np.ndarray) -> np.ndarray:
        """Map to [0, 1]. An 8-bit picture in a wider type keeps its levels; others are stretched.

        >>> Levels(0.2, 0.8).scale(np.array([0.2, 0.8])), Levels(-5, 15).scale(np.array([0, 15]))
        (array([0.2, 0.8]), array([0.25, 1.  ]))
        """
        for white in (1, *(255 * step for step in sorted(self.widenings, reverse=True))):
            if self.low >= 0 and white / 16 < self.high <= white:
                return values / white
        return (values - float(self.low)) / (self.high - self.low or 1)


def check_size(height: int, width: int) -> None:
    if height * width > MOST_PIXELS:
        raise ValueError(f"more than {MOST_PIXELS:,} pixels")


def from_unit_range(values: np.ndarray) -> Image.Image:
    return Image.fromarray(np.rint(255 * np.clip(values, 0, 1)).astype(np.uint8))


def from_array(values: np.ndarray) -> Image.Image:
    """Read height × width, with a last axis for grey or RGB and then alpha if there is one."""
    if values.dtype.kind not in "biuf":
        raise ValueError(f"an array of {values.dtype}, not of numbers")
    if not values.size or values.ndim not in (2, 3) or np.atleast_3d(values).shape[2] > 4:
        raise ValueError(f"shape {values.shape} is not height × width, with up to 4 channels")
    check_size(*values.shape[:2])
    values = np.atleast_3d(values)
    colours, alpha = np.split(values, [1 if values.shape[2] < 3 else 3], axis=2)
    if values.dtype != np.uint8:
        colours = Levels.of(colours).scale(colours)
        if alpha.size:
            colours = colours * (alpha / (alpha.max() or 1))
        return from_unit_range(colours[..., 0] if colours.shape[2] == 1 else colours)
    return from_pillow(Image.fromarray(values[..., 0] if values.shape[2] == 1 else values))


def from_pillow(image: Image.Image) -> Image.Image:
    """Return 8-bit grey or RGB, upright, with any transparency laid over black."""
    check_size(*image.size)
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # Pillow would clip these to white.
        return from_array(np.asarray(image))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return image if image.mode in ("L", "RGB") else image.convert("RGB")
