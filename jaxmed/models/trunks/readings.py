"""What a trunk's middle layers say of an image. They are less bound to ImageNet than its last."""

from collections.abc import Sequence

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxmed.models.saliency import mark


def read_levels(levels: Sequence[Float[Array, "batch ... _channel"]]) -> dict[str, Array]:
    """Return ``levels``, one vector that sums them all up, and for tokens also ``patches``.

    ``patches`` joins the last two levels' tokens, which must be standardised. They are large, so
    each number is kept in a byte, as its signed root.
    """
    readings = {"levels": jnp.concatenate([_summary(mark(x)) for x in levels], axis=-1)}
    if levels[0].ndim == 3:
        patches = jnp.concatenate(levels[-2:], axis=-1)[:, 1:]
        roots = 127 * jnp.sqrt(jnp.abs(patches) / levels[-1].shape[-1] ** 0.5)
        readings["patches"] = (jnp.sign(patches) * jnp.rint(roots)).astype(jnp.int8)
    return readings


def _summary(x: Float[Array, "batch ... channel"]) -> Float[Array, "batch feature"]:
    """Join each channel's mean and deviation, and a class token."""
    first, places = ([x[:, 0]], x[:, 1:]) if x.ndim == 3 else ([], x)
    places = places.reshape(len(x), -1, x.shape[-1])
    return jnp.concatenate([*first, places.mean(1), jnp.sqrt(places.var(1) + 1e-12)], axis=-1)
