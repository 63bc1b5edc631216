"""Voting on class probabilities."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.core import Tracer
from jaxtyping import Array, ArrayLike, Float, Real

from jaxmed.errors import JaxmedError

TIE_BREAK = 1e-3  # The share of each ballot that follows the member's probabilities.


def soft_vote(
    probabilities: Float[ArrayLike, "member ... class"],
    weights: Real[ArrayLike, " member"] | None = None,
) -> Float[Array, "... class"]:
    """Return the members' mean probabilities. Weights are relative, and equal by default.

    >>> soft_vote(jnp.array([[0.75, 0.25], [0.25, 0.75]]), weights=jnp.array([3, 1])).tolist()
    [0.625, 0.375]
    """
    probabilities = jnp.asarray(probabilities)
    if probabilities.ndim < 2:
        raise JaxmedError(f"expected [member, ..., class] probabilities, not {probabilities.shape}")
    if weights is not None:
        weights = jnp.asarray(weights)
        if weights.shape != probabilities.shape[:1]:
            raise JaxmedError(f"expected {len(probabilities)} weights, not shape {weights.shape}")
        if not isinstance(weights, Tracer):
            values = np.asarray(weights)
            if not (values.min() >= 0 and 0 < values.sum() < np.inf):
                raise JaxmedError("weights must be finite, none negative and not all zero")
    return jnp.average(probabilities, axis=0, weights=weights)


def hard_vote(
    probabilities: Float[ArrayLike, "member ... class"],
    weights: Real[ArrayLike, " member"] | None = None,
) -> Float[Array, "... class"]:
    """Return each class's share of the members' votes. Of tied classes, ``soft_vote``'s wins.

    >>> hard_vote(jnp.array([[0.6, 0.4], [0.6, 0.4], [0.6, 0.4], [0.0, 1.0]])).round(2).tolist()
    [0.75, 0.25]
    """
    probabilities = jnp.asarray(probabilities)
    ballots = jax.nn.one_hot(probabilities.argmax(axis=-1), probabilities.shape[-1])
    return soft_vote((1 - TIE_BREAK) * ballots + TIE_BREAK * probabilities, weights)
