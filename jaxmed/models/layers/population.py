"""Layers for networks that train in populations.

Dropout and the activation hold their setting as an array, so it may be traced and vmapped.
Weights and dropout masks are drawn by index, so a network is the corner of any wider one.
"""

import math
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, ArrayLike, Float, Key, PRNGKeyArray

from jaxmed import draws
from jaxmed.errors import JaxmedError, lookup

ACTIVATIONS = {"relu": nnx.relu, "leaky_relu": nnx.leaky_relu, "elu": nnx.elu}

Initializer = Callable[[PRNGKeyArray, Sequence[int]], Array]
ExampleKeys = Key[Array, " batch"] | None
Logits = Float[Array, "batch class"]


class Setting(nnx.Variable):
    """A hyperparameter that a module holds and training leaves alone."""


def fan_in_uniform(key: PRNGKeyArray, shape: Sequence[int]) -> Float[Array, "..."]:
    """Draw a kernel with variance 1 / fan-in. Every axis but the last counts as input."""
    signed = 2 * draws.weights_uniform(key, tuple(shape)) - 1
    return jnp.asarray(signed * math.sqrt(3 / math.prod(shape[:-1])))


def he_normal(key: PRNGKeyArray, shape: Sequence[int]) -> Float[Array, "..."]:
    """Draw a normal kernel with variance 2 / fan-in (He et al. 2015)."""
    signed = 2 * draws.weights_uniform(key, tuple(shape)) - 1
    return jax.lax.erf_inv(signed) * math.sqrt(4 / math.prod(shape[:-1]))


def uniform_each(
    keys: Key[Array, " batch"], shape: tuple[int, ...], stream: int = 0
) -> Float[Array, "batch ..."]:
    """Draw an array for each example, from its own key."""
    return jax.vmap(lambda key: draws.uniform(key, shape, jnp.float32, stream))(keys)


def check_side(network: str, shape: Sequence[int], least: int) -> None:
    if min(shape[:2]) < least:
        raise JaxmedError(
            f"{network} needs at least {least} px a side, not {shape[0]} × {shape[1]}"
        )


class Activation(nnx.Module):
    """One of ``ACTIVATIONS``, by name or by position. All of them rise monotonically."""

    def __init__(self, kind: str | ArrayLike) -> None:
        if isinstance(kind, str):
            kind = lookup({name: i for i, name in enumerate(ACTIVATIONS)}, kind, "activation")
        self.kind = Setting(jnp.asarray(kind, jnp.int32))

    def __call__(self, x: Float[Array, "..."]) -> Float[Array, "..."]:
        first, *others = ACTIVATIONS.values()
        y = first(x)
        for position, function in enumerate(others, start=1):
            y = jnp.where(self.kind[...] == position, function(x), y)
        return y


class Dropout(nnx.Module):
    """Dropout with a key for each example. Without keys it does nothing, as at prediction."""

    def __init__(self, rate: ArrayLike) -> None:
        self.rate = Setting(jnp.asarray(rate, jnp.float32))

    def __call__(
        self, x: Float[Array, "batch ..."], keys: ExampleKeys, stream: int = 0
    ) -> Float[Array, "batch ..."]:
        if keys is None:
            return x
        noise = uniform_each(keys, x.shape[1:], stream)
        return jnp.where(noise >= self.rate[...], x / (1 - self.rate[...]), 0).astype(x.dtype)


class Dense(nnx.Module):
    """A dense layer on all of an example's axes.

    The kernel keeps those axes apart, so that fewer channels are a corner of it. In a flattened
    kernel they would be every so many rows.
    """

    def __init__(
        self,
        shape: Sequence[int],
        units: int,
        draw: Initializer = fan_in_uniform,
        *,
        rngs: nnx.Rngs,
    ) -> None:
        self.kernel = nnx.Param(draw(rngs.params(), (*shape, units)))
        self.bias = nnx.Param(jnp.zeros(units, jnp.float32))

    def __call__(self, x: Float[Array, "batch ..."]) -> Float[Array, "batch units"]:
        kernel = self.kernel[...]
        return x.reshape(len(x), -1) @ kernel.reshape(-1, kernel.shape[-1]) + self.bias[...]
