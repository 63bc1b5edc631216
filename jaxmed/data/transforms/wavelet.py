"""Wavelet denoising that spares edges, reconstructed after Xu, Weaver, Healy and Lu (1994).

An undecimated transform splits the image into bands. An edge is strong in two neighbouring
bands at once, and noise is not. Edges are kept whole, and the rest is shrunk.
"""

import itertools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxmed.data.transforms.augment import Picture
from jaxmed.data.transforms.filters import smooth

SPLINE = (1, 4, 6, 4, 1)
GAINS = (0.891, 0.201, 0.086)  # The deviation that unit white noise has in each band.
ROUNDS = 10
TINY = 1e-20

Band = Float[Array, "height width"]


def denoise(image: Picture) -> Picture:
    """Denoise each channel, at the noise level that its finest band shows."""
    return jax.vmap(_denoise_channel, in_axes=-1, out_axes=-1)(image)


def _denoise_channel(image: Band) -> Band:
    levels = [image]
    for level in range(len(GAINS) + 1):
        levels.append(smooth(levels[-1], SPLINE, 2**level))
    bands = [finer - coarser for finer, coarser in itertools.pairwise(levels)]
    sigma = jnp.median(jnp.abs(bands[0])) / (0.6745 * GAINS[0])
    result = levels[-2]
    for (band, coarser), gain in zip(itertools.pairwise(bands), GAINS, strict=True):
        noise = gain * sigma
        result += jnp.where(_edges(band, coarser, noise), band, _shrink(band, noise))
    return result


def _edges(band: Band, coarser: Band, noise: Array) -> Bool[Array, "height width"]:
    """Mark where the bands' product stands out, until what is left has the noise's power."""
    product, size = band * coarser, jnp.abs(band)

    def mark(_: int, edges: Array) -> Array:
        power, product_power = (jnp.where(edges, 0, x**2).sum() for x in (band, product))
        stands_out = jnp.abs(product) * jnp.sqrt(power / (product_power + TINY)) > size
        unfinished = power > noise**2 * (~edges).sum()
        return edges | (unfinished & stands_out & (size > 3 * noise))

    return jax.lax.fori_loop(0, ROUNDS, mark, jnp.zeros(band.shape, bool))


def _shrink(band: Band, noise: Array) -> Band:
    signal = jnp.sqrt(jnp.maximum(smooth(band**2, (1,) * 7) - noise**2, TINY))
    return jnp.sign(band) * jnp.maximum(jnp.abs(band) - noise**2 / signal, 0)
