"""What is done to every image before a network sees it, as pure functions of pixels in [0, 1]."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Num, Shaped

from jaxmed.data.transforms.augment import Picture
from jaxmed.data.transforms.filters import smooth
from jaxmed.data.transforms.wavelet import denoise
from jaxmed.errors import lookup

Steps = Mapping[str, Mapping[str, Any]]


def min_max(image: Picture) -> Picture:
    """Spread the image over [0, 1]. A constant one becomes 0."""
    span = jnp.ptp(image)
    return (image - image.min()) / jnp.where(span > 0, span, 1)


def gaussian_filter(image: Picture, sigma: float = 1.0) -> Picture:
    """Blur each channel. ``sigma`` is in pixels, and the kernel ends at three of them."""
    reach = math.ceil(3 * sigma)
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    return smooth(image, taps.tolist())


def stretch_contrast(image: Picture, tail: float = 0.02) -> Picture:
    """Move the quantiles ``tail`` and 1 − ``tail`` out to those values, piecewise linearly.

    The channels share them, so a stain keeps its colour. A constant image stays as it is.
    """
    low, high = jnp.quantile(image, jnp.array([tail, 1 - tail], image.dtype))
    knots = jnp.array([0, low, high, 1])
    values = jnp.array([0, jnp.minimum(low, tail), jnp.maximum(high, 1 - tail), 1])
    return jnp.where(high > low, jnp.interp(image, knots, values), image)


def pad_to_square(
    image: Float[Array, "height width channel"] | Num[np.ndarray, "height width channel"],
) -> Shaped[ArrayLike, "side side channel"]:
    """Centre the image on black. A NumPy image stays on the host, where shapes cost nothing.

    >>> pad_to_square(np.ones((1, 3, 1), int))[..., 0].tolist()
    [[0, 0, 0], [1, 1, 1], [0, 0, 0]]
    """
    margins = [max(image.shape[:2]) - side for side in image.shape[:2]]
    sides = [(margin // 2, margin - margin // 2) for margin in margins]
    return image.__array_namespace__().pad(image, [*sides, (0, 0)])


def remove_mean(image: Picture) -> Picture:
    """Subtract the mean over all pixels and channels."""
    return image - image.mean()


STEPS: dict[str, Callable[..., Any]] = {
    step.__name__: step
    for step in (min_max, gaussian_filter, stretch_contrast, pad_to_square, remove_mean, denoise)
}


def preprocess(image: Picture, steps: Steps) -> Float[Array, "rows columns channel"]:
    """Apply ``STEPS`` in order, each by its name and with its arguments.

    >>> preprocess(jnp.array([[[0.25], [0.5]]]), {"min_max": {}, "remove_mean": {}}).tolist()
    [[[-0.5], [0.5]]]
    """
    for name, arguments in steps.items():
        image = lookup(STEPS, name, "preprocessing step")(image, **arguments)
    return image
