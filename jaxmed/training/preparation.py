"""From stored inputs to what a network reads."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, Key, Shaped

from jaxmed.data import Augmentation
from jaxmed.training.feed import Inputs

MOST_NUMBERS = 40_000_000


@struct.dataclass
class Preparation:
    """Augments inputs when it is given keys, then standardises their last axis.

    Attributes:
        mean: What is subtracted, with a number for each feature or colour.
        scale: What they are then divided by.
        augmentation: The random changes to each image, if any.
    """

    mean: Any  # As the leaves of a pytree, these may be arrays, tracers or only shapes.
    scale: Any
    augmentation: Augmentation | None = struct.field(pytree_node=False, default=None)

    @classmethod
    def fit(cls, inputs: Inputs, augmentation: Augmentation | None = None) -> "Preparation":
        """Take the statistics from the plain views of the training inputs, or of enough of them."""
        stride = math.ceil(inputs.shape[0] * math.prod(inputs.shape[2:]) / MOST_NUMBERS)
        sample, channels = np.arange(0, inputs.shape[0], stride), inputs.shape[-1]
        moments, count = np.zeros((2, channels)), len(sample)
        for images in np.array_split(sample, -(-count // 64)):
            values = inputs[images, 0 * images].reshape(-1, channels).astype(float)
            moments += np.array([values.mean(0), (values**2).mean(0)]) * len(images) / count
        variance = np.maximum(moments[1] - moments[0] ** 2, 0)
        # The floor keeps a feature that is all but silent in training from shouting later.
        scale = np.sqrt(variance + (0.1 * variance.mean() or 1))
        return cls(moments[0].astype(np.float32), scale.astype(np.float32), augmentation)

    @classmethod
    def raw(cls, inputs: Inputs, augmentation: Augmentation | None = None) -> "Preparation":
        """Only bring 8-bit pixels into [0, 1]."""
        ones = np.ones(inputs.shape[-1], np.float32)
        return cls(0 * ones, ones * (255 if inputs.dtype == np.uint8 else 1), augmentation)

    def __call__(
        self,
        inputs: Shaped[Array | np.ndarray, "batch ... channel"],
        keys: Key[Array, " batch"] | None = None,
    ) -> Float[Array, "batch ... channel"]:
        inputs = jnp.asarray(inputs, jnp.float32)
        if keys is not None and self.augmentation is not None:
            inputs = jax.vmap(self.augmentation)(inputs, keys)
        return (inputs - self.mean) * (1 / self.scale)
