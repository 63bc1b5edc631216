"""Weights and a temperature, fitted to predictions that the members did not train on."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

STEPS = 200
TEMPERATURES = (0.1, 10.0)
TINY = 1e-12


def fit_weights(
    probabilities: Float[ArrayLike, "member image class"], labels: Int[ArrayLike, " image"]
) -> Float[Array, " member"]:
    """Return the weights under which ``soft_vote`` gives the labels the most likelihood.

    They come from expectation maximisation, with one imagined image in each member's favour, so
    that few images cannot silence a member.
    """
    likelihoods = _of_labels(jnp.asarray(probabilities), labels) + TINY
    members, images = likelihoods.shape

    def step(_: Array, weights: Array) -> Array:
        credit = weights[:, None] * likelihoods
        return ((credit / credit.sum(axis=0)).sum(axis=1) + 1) / (images + members)

    return jax.lax.fori_loop(0, STEPS, step, jnp.full(members, 1 / members, likelihoods.dtype))


def scale_temperature(
    probabilities: Float[ArrayLike, "... class"], temperature: Float[ArrayLike, ""]
) -> Float[Array, "... class"]:
    """Soften probabilities, or sharpen them below 1. The likeliest class stays the same.

    >>> scale_temperature([0.9, 0.1], 2.0).round(2)
    Array([0.75, 0.25], dtype=float32)
    """
    return jax.nn.softmax(jnp.log(jnp.asarray(probabilities) + TINY) / temperature)


def fit_temperature(
    probabilities: Float[ArrayLike, "image class"], labels: Int[ArrayLike, " image"]
) -> Float[Array, ""]:
    """Return the temperature within ``TEMPERATURES`` that gives the labels the most likelihood.

    Labels are smoothed by one imagined mistake, as in Platt's method, or images that were all
    called right would ask for certainty.
    """
    logits = jnp.log(jnp.asarray(probabilities) + TINY)
    doubt = 1 / (len(logits) + 1)
    runner_up = jnp.where(jax.nn.one_hot(labels, logits.shape[1]), -jnp.inf, logits).max(axis=1)
    target = ((1 - doubt) * _of_labels(logits, labels) + doubt * runner_up).mean()

    def halve(_: Array, ends: tuple[Array, Array]) -> tuple[Array, Array]:
        middle = jnp.sqrt(ends[0] * ends[1])
        too_sure = (jax.nn.softmax(logits / middle) * logits).sum(axis=1).mean() > target
        return jnp.where(too_sure, middle, ends[0]), jnp.where(too_sure, ends[1], middle)

    low, high = jnp.array(TEMPERATURES, logits.dtype)
    return jax.lax.fori_loop(0, 30, halve, (low, high))[0]


def _of_labels(values: Float[Array, "... image class"], labels: ArrayLike) -> Array:
    return (values * jax.nn.one_hot(labels, values.shape[-1], dtype=values.dtype)).sum(axis=-1)
