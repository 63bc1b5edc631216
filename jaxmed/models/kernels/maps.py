"""Feature maps, channels-last, and the sums over their places.

On a CPU, XLA fuses such a sum with whatever made its terms, and then runs it one number at a time.
As a matrix product it is about ten times faster.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxmed import hardware

# A layer changes the size of its maps, so only the batch is held equal within a signature.
Maps = Float[Array, "batch _height _width _channel"]
Channels = Float[Array, " channel"]


def weighted_sum(
    x: Float[Array, "batch height width channel"], weights: Float[Array, " batch"]
) -> Channels:
    """Sum each channel over all places, with a weight for each example, in float32 or wider."""
    if not hardware.on_cpu():
        return (x * weights[:, None, None, None]).sum(axis=(0, 1, 2))
    by_place = jax.lax.optimization_barrier(jnp.repeat(weights, x.shape[1] * x.shape[2]))
    return jnp.matmul(by_place, x.reshape(-1, x.shape[-1]))


def everywhere(
    values: Float[Array | np.ndarray, " channel"], like: Float[Array, "batch height width channel"]
) -> Maps:
    """Give every place the same ``values``. The gradient of that is a sum over the places."""
    return _broadcast(values, like.shape).astype(like.dtype)


@functools.partial(jax.custom_vjp, nondiff_argnums=(1,))
def _broadcast(values: Channels, shape: tuple[int, ...]) -> Maps:
    return jax.lax.broadcast(values, shape[:-1])


_broadcast.defvjp(
    lambda values, shape: (_broadcast(values, shape), None),
    lambda shape, _, cotangent: (
        weighted_sum(cotangent, jnp.ones(shape[0], jnp.float32)).astype(cotangent.dtype),
    ),
)
