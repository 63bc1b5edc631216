"""The two moves that whales, wolves and moths share."""

import jax.numpy as jnp
from jaxtyping import Array, Float

Values = Float[Array, "..."]


def encircle(prey: Values, x: Values, reach: Values, weight: Values) -> Values:
    """Return y − A·|C·y − x|, with A the ``reach`` and C the ``weight`` of the prey y."""
    return prey - reach * jnp.abs(weight * prey - x)


def spiral(prey: Values, x: Values, turn: Values) -> Values:
    """Return y + |y − x|·exp(l)·cos(2πl), with l the ``turn``."""
    return prey + jnp.abs(prey - x) * (jnp.exp(turn) * jnp.cos(2 * jnp.pi * turn))
