"""Random numbers that depend on a key and an element's index, never on the array's shape.

A corner of a wide ``jax.random`` draw is not the narrow draw, so padding a network would change
its weights and its dropout. Here each element hashes its own coordinates. On a CPU that is also
several times cheaper than Threefry, and it fuses into the loop that uses it.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, DTypeLike, Float, PRNGKeyArray, UInt32

GOLDEN = np.uint32(0x9E3779B9)


@functools.partial(jax.jit, static_argnames=("shape", "dtype", "stream"))
def uniform(
    key: PRNGKeyArray, shape: tuple[int, ...], dtype: DTypeLike = float, stream: int = 0
) -> Float[Array, "..."]:
    """Draw from (0, 1), at 23 bits. A smaller shape of the same rank gives the leading corner.

    Each ``stream`` of a key is independent of the others, without the cost of splitting it.
    """
    words = jax.random.key_data(key)
    bits = _mix(words[0] + GOLDEN + np.uint32(stream))
    for axis, size in enumerate(shape):
        index = lax.broadcasted_iota(jnp.uint32, (*shape[:axis], size), axis)
        bits = _mix(_mix(bits[..., None] ^ words[-1]) + index * GOLDEN)
    return ((bits >> 9).astype(dtype) + 0.5) * 2.0**-23


def _mix(bits: UInt32[Array, "..."]) -> UInt32[Array, "..."]:
    """Scramble 32 bits one-to-one, with the constants of MurmurHash3's finaliser."""
    bits = (bits ^ (bits >> 16)) * jnp.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * jnp.uint32(0xC2B2AE35)
    return bits ^ (bits >> 16)
