"""Random geometric augmentation, as a pure function of an image and a key."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from jaxmed import draws

Picture = Float[Array, "height width channel"]


@dataclass(frozen=True)
class Augmentation:
    """A random affine map about the centre. Edge pixels fill what it uncovers.

    Attributes:
        shear: The largest sideways shift of a row, as a share of its distance from the centre.
        zoom: Each axis is scaled by a factor within 1 ± zoom.
        flip: Whether half of the images are mirrored left to right.
        flip_vertically: The same, top to bottom.
        rotation: The largest turn either way, in degrees, or else the turns to pick from.
        shift: The largest move along each axis, as a share of the side.
    """

    shear: float = 0.0
    zoom: float = 0.0
    flip: bool = False
    flip_vertically: bool = False
    rotation: float | tuple[float, ...] = 0.0
    shift: float = 0.0

    def __call__(self, image: Picture, key: PRNGKeyArray) -> Picture:
        height, width, _ = image.shape
        shear, zoom_y, zoom_x, side, end, turn, down, across = (
            2 * draws.uniform(key, (8,), jnp.float32) - 1
        )
        y = jnp.arange(height, dtype=jnp.float32)[:, None] - (height - 1) / 2
        x = jnp.arange(width, dtype=jnp.float32) - (width - 1) / 2
        x = jnp.where(self.flip & (side < 0), -x, x)
        y = jnp.where(self.flip_vertically & (end < 0), -y, y)
        y, x = y * (1 + self.zoom * zoom_y), x * (1 + self.zoom * zoom_x) + self.shear * shear * y
        if self.rotation:
            angle = jnp.radians(self._degrees(turn))
            cos, sin = jax.lax.optimization_barrier((jnp.cos(angle), jnp.sin(angle)))
            y, x = cos * y - sin * x, sin * y + cos * x
        rows = y + (height - 1) / 2 + self.shift * height * down
        columns = x + (width - 1) / 2 + self.shift * width * across
        return _sample(image, *jnp.broadcast_arrays(rows, columns))

    def _degrees(self, turn: Array) -> Array:
        if not isinstance(self.rotation, tuple):
            return self.rotation * turn
        return jnp.array(self.rotation, jnp.float32)[
            ((turn + 1) / 2 * len(self.rotation)).astype(int)
        ]


def _sample(
    image: Picture, rows: Float[Array, "height width"], columns: Float[Array, "height width"]
) -> Picture:
    """Interpolate bilinearly, fetching whole pixels: ``map_coordinates`` fetches channels."""
    height, width, channels = image.shape
    pixels = image.reshape(-1, channels)
    rows, columns = jnp.clip(rows, 0, height - 1), jnp.clip(columns, 0, width - 1)
    top = jnp.minimum(rows.astype(jnp.int32), height - 2)
    left = jnp.minimum(columns.astype(jnp.int32), width - 2)
    down, across = (rows - top)[..., None], (columns - left)[..., None]

    def along_row(row: Array) -> Picture:
        first, second = (pixels.take(row * width + left + i, axis=0, mode="clip") for i in (0, 1))
        return first + across * (second - first)

    upper = along_row(top)
    return upper + down * (along_row(top + 1) - upper)
