"""Random numbers that depend on a key and an element's index, never on the array's shape.

A corner of a wide ``jax.random`` draw is not the narrow draw, so padding a network would change
its weights and its dropout. Here each element hashes its own coordinates. On a CPU that is also
several times cheaper than Threefry, and it fuses into the loop that uses it.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.core import Tracer
from jaxtyping import Array, DTypeLike, Float, PRNGKeyArray

GOLDEN = np.uint32(0x9E3779B9)


@functools.partial(jax.jit, static_argnames=("shape", "dtype", "stream"))
def uniform(
    key: PRNGKeyArray, shape: tuple[int, ...], dtype: DTypeLike = float, stream: int = 0
) -> Float[Array, "..."]:
    """Draw from (0, 1), at 23 bits. A smaller shape of the same rank gives the leading corner.

    Each ``stream`` of a key is independent of the others, without the cost of splitting it.
    """
    return _hashed(jax.random.key_data(key), shape, dtype, stream)


def weights_uniform(key: PRNGKeyArray, shape: tuple[int, ...]) -> Any:
    """Return ``uniform`` in float32. Outside a trace NumPy draws it, and no shape compiles."""
    words = jax.random.key_data(key)
    if isinstance(words, Tracer):
        return uniform(key, shape, jnp.float32)
    with np.errstate(over="ignore"):
        return _hashed(np.asarray(words), shape, np.float32, 0)


def _hashed(words: Any, shape: tuple[int, ...], dtype: DTypeLike, stream: int) -> Any:
    arange = words.__array_namespace__().arange
    bits = _mix(words[0] + GOLDEN + np.uint32(stream))
    for size in shape:
        bits = _mix(_mix(bits[..., None] ^ words[-1]) + arange(size, dtype=np.uint32) * GOLDEN)
    return ((bits >> 9).astype(dtype) + 0.5) * 2.0**-23


def _mix(bits: Any) -> Any:
    """Scramble each uint32 one-to-one, with the constants of MurmurHash3's finaliser."""
    bits = (bits ^ (bits >> 16)) * np.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * np.uint32(0xC2B2AE35)
    return bits ^ (bits >> 16)
