"""The range of an image that is deeper than 8 bits, and whether it is an 8-bit picture widened."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Num

# What white becomes when a program widens an 8-bit picture: by 1/255, 257, 256, 16 or 1.
# Values that suit several of these are taken for the first.
WHITES = (1, 255 * 257, 255 * 256, 255 * 16, 255)
DIMMEST = 1 / 16  # Fractions that stay below this are measurements in some small unit.

Intensities = Num[np.ndarray, "height width *channel"]


class Levels(NamedTuple):
    """What one image's values say about how to show it.

    Attributes:
        low: The least value, apart from dead pixels.
        high: The greatest value, apart from hot pixels.
        whites: Those of ``WHITES`` under which the image could be an 8-bit picture.
        highlight: The value that about a tenth of the pixels exceed, whatever a small patch holds.

    >>> Levels.of(np.array([[0, 16], [48, 1600]]))
    Levels(low=0.0, high=1600.0, whites=(4080,), highlight=1600.0)
    """

    low: float
    high: float
    whites: tuple[int, ...] = ()
    highlight: float = 0

    @classmethod
    def of(cls, values: Intensities) -> "Levels":
        extremes = float(values.min()), float(values.max())
        if not np.isfinite(extremes).all():
            raise ValueError("pixels that are not finite")
        sound = _without_outliers(values, *extremes)
        low, high = extremes if sound is values else (float(sound.min()), float(sound.max()))
        whites = _whites(values, *extremes) or _whites(sound, low, high)
        sample = np.sort(values[:: len(values) // 64 + 1, :: values.shape[1] // 64 + 1], axis=None)
        return cls(low, high, whites, float(sample[len(sample) * 9 // 10]))

    @property
    def white(self) -> int | None:
        """The value of white if the image is a widened picture, and None if it is a measurement."""
        return next(iter(self.whites), None)


def _without_outliers(values: Intensities, low: float, high: float) -> np.ndarray:
    """Drop hot and dead pixels: those more than twice its width outside the core range.

    The core range is what blocks of 2 × 2 pixels reach, which a lone pixel or line cannot widen.
    """
    if min(values.shape[:2]) < 8:  # Too few blocks to tell what is usual.
        return values
    darker, brighter = np.minimum(values[1:], values[:-1]), np.maximum(values[1:], values[:-1])
    top = float(np.minimum(darker[:, 1:], darker[:, :-1]).max())
    bottom = float(np.maximum(brighter[:, 1:], brighter[:, :-1]).min())
    floor, ceiling = bottom - 2 * (top - bottom), top + 2 * (top - bottom)
    if top <= bottom or (floor <= low and high <= ceiling):
        return values
    return values[(floor <= values) & (values <= ceiling)]


def _whites(values: np.ndarray, low: float, high: float) -> tuple[int, ...]:
    def suits(white: int) -> bool:
        if white > 1:
            step = white // 255
            if high % step or (values % np.int16(step)).any():
                return False
            # An even grey of 128, or a mask of it, is a multiple of 16 only by chance.
            return step == 1 or not 0 < high <= 255 or len(np.unique(values)) > 2
        if high == 0 or high > DIMMEST:
            return True
        greys = 255 * values
        return 255 * high > 0.5 and np.allclose(greys, np.rint(greys), atol=0.01)

    return tuple(white for white in WHITES if low >= 0 and high <= white and suits(white))
