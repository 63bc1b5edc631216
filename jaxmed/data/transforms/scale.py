"""Which grey each value of a scan gets: learnt from the training images, and kept with the model.

Stretching each scan from its own lowest value to its highest would erase its brightness, which is
often the finding. One straight window over all of them would leave few greys to the scans of a
scanner with a low gain. So the learnt curve is the *mean of the training scans' own stretches*.
It is one rising function for all images, straight where their ranges agree, and steepest at the
values where most of them lie.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from jaxmed.data.formats.levels import DIMMEST, WHITES, Levels
from jaxmed.data.formats.pixels import DecodedImage

KNOTS = 33
STRAIGHT_SHARE = 1 / 4  # Of the greys, for a straight window that covers gaps between the scans.
LEAST_CONTRAST = 1 / 4  # Of the greys, for the median training scan.


@dataclass(frozen=True)
class Scale:
    """Turns scans into 8-bit pictures, and leaves pictures as they are.

    ``Scale()`` has learnt nothing, and shows each scan by its own levels.

    Attributes:
        white: The value of white, if the training scans were all 8-bit pictures widened alike.
        knots: Otherwise, the rising values at which the curve bends.
        greys: The curve's height at each knot, from 0 to 1.
        own_share: The weight of a scan's own stretch beside the curve. It is 0 unless the training
            scans lie so far apart that the curve alone would flatten them.

    >>> scale = Scale.learn([Levels(500, 700), Levels(3000, 3200)])
    >>> scale.knots, np.round(scale.greys, 2).tolist()
    ([500.0, 700.0, 3000.0, 3200.0], [0.0, 0.39, 0.61, 1.0])
    """

    white: int | None = None
    knots: Sequence[float] = ()
    greys: Sequence[float] = ()
    own_share: float = 0

    @classmethod
    def learn(cls, training: Sequence[Levels]) -> "Scale":
        """Learn from the levels of the training scans. It sees no labels."""
        ranges = np.array(sorted((levels.low, levels.high) for levels in training), float)
        if not ranges.size or not np.ptp(ranges):
            return cls()
        bottom, top = ranges.min(), ranges.max()
        shared = (white for white in WHITES if all(white in one.whites for one in training))
        white = 1 if bottom >= 0 and top <= 1 else next(shared, None)
        if white and top - bottom > DIMMEST * white:
            return cls(white)
        knots = np.unique(np.quantile(ranges, np.linspace(0, 1, KNOTS), method="nearest"))
        varied = ranges[ranges[:, 0] < ranges[:, 1]]
        lows, highs = varied.T if len(varied) else (bottom, top)
        mean_stretch = np.clip(_stretch(knots[:, None], lows, highs), 0, 1).mean(axis=1)
        greys = _blend(mean_stretch, _stretch(knots, bottom, top), STRAIGHT_SHARE)
        contrast = np.median(np.interp(highs, knots, greys) - np.interp(lows, knots, greys))
        own_share = max(LEAST_CONTRAST - float(contrast), 0)
        return cls(None, knots.tolist(), greys.tolist(), own_share)

    def show(self, pixels: DecodedImage) -> Image.Image:
        """Return 8-bit grey or RGB. The result depends on these pixels and this scale alone."""
        if isinstance(pixels, Image.Image):
            return pixels
        values, levels = pixels.values, pixels.levels
        if not self.knots:
            return pixels.picture(_stretch(values, *self._window(levels)))
        greys = np.interp(values, self.knots, self.greys)
        if self.own_share:
            own = np.clip(_stretch(values, levels.low, levels.high), 0, 1)
            greys = _blend(greys, own, self.own_share)
        return pixels.picture(greys)

    def alters(self, levels: Levels) -> bool:
        """Say whether a scan may look other than it does under ``Scale()``."""
        return bool(self.knots) or self._window(levels) != Scale()._window(levels)

    def is_foreign(self, levels: Levels) -> bool:
        """Say whether a scan seems to be in other units: far off the curve, or a speck on it."""
        if not self.knots or levels.low == levels.high:
            return False
        bottom, top = self.knots[0], self.knots[-1]
        ends = np.array([levels.low, levels.high])
        is_far = not -1 <= (levels.highlight - bottom) / (top - bottom) <= 2
        is_narrow = np.ptp(ends) < (top - bottom) / 1000
        is_flat = np.ptp(np.interp(ends, self.knots, self.greys)) < 1 / 255 and not self.own_share
        return bool(is_far or (is_narrow and is_flat))

    def _window(self, levels: Levels) -> tuple[float, float]:
        """Return the values of black and white for a scan, where there is no curve."""
        white = self.white if self.white in levels.whites else levels.white
        if self.white and not white and levels.low >= -self.white and levels.high <= 2 * self.white:
            white = self.white  # It is too dim to be known for a picture, or it overshoots.
        return (0.0, white) if white else (levels.low, levels.high)


def _stretch(values: np.ndarray, low: np.ndarray | float, high: np.ndarray | float) -> np.ndarray:
    """Map ``low`` to 0 and ``high`` to 1. Where the two are equal, they map to 0."""
    return (values - low) / (high - low + (high == low))


def _blend(one: np.ndarray, other: np.ndarray, share: float) -> np.ndarray:
    return (1 - share) * one + share * other
