"""Weights, a temperature and class biases, fitted to held-out predictions."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

STEPS = 200
TEMPERATURES = (0.1, 10.0)
TINY = 1e-12
NEWTON_STEPS = 30
BIAS_SPREAD = 0.5  # How far a bias may be from any share of Bayes' correction, in log odds.


def fit_weights(
    probabilities: Float[ArrayLike, "member image class"], labels: Int[ArrayLike, " image"]
) -> Float[Array, " member"]:
    """Return the weights under which ``soft_vote`` gives the labels the most likelihood.

    They come from expectation maximisation, with one imagined image in each member's favour, so
    that few images cannot silence a member.

    Here the first member is right about both images, and the second about neither:

    >>> votes = jnp.array([[[0.9, 0.1], [0.1, 0.9]], [[0.1, 0.9], [0.9, 0.1]]])
    >>> [round(weight, 2) for weight in fit_weights(votes, jnp.array([0, 1])).tolist()]
    [0.73, 0.27]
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

    >>> scale_temperature(jnp.array([0.9, 0.1]), 2.0).round(2)
    Array([0.75, 0.25], dtype=float32)
    """
    return jax.nn.softmax(_logits(probabilities) / temperature)


def add_biases(
    probabilities: Float[ArrayLike, "... class"], biases: Float[ArrayLike, " class"]
) -> Float[Array, "... class"]:
    """Add a bias to each class's log probability, which moves them to another prevalence.

    >>> add_biases(jnp.array([0.5, 0.5]), jnp.log(jnp.array([0.96, 0.04]))).round(2)
    Array([0.96, 0.04], dtype=float32)
    """
    return jax.nn.softmax(_logits(probabilities) + jnp.asarray(biases))


def fit_biases(
    probabilities: Float[ArrayLike, "image class"],
    labels: Int[ArrayLike, " image"],
    prevalence: Float[ArrayLike, " class"],
) -> Float[Array, " class"]:
    """Return the biases under which ``add_biases`` brings the probabilities to ``prevalence``.

    They are the likeliest biases, at which the mean probabilities are the prevalence, drawn towards
    a Gaussian prior where the images are few. The images may have a prevalence of their own.
    They say nothing of a class that they lack, which is left to the prior.

    By Bayes' rule, an ideal model that trained on even classes needs the log of the prevalence. One
    that has memorised its rare images, or was stopped early by an unbalanced validation set, may
    need none of it. So the prior expects half of that correction, give or take a half.

    A model that says 50% of every image is brought close to a prevalence of 10%:

    >>> unsure, labels = jnp.full((1000, 2), 0.5), jnp.arange(1000) % 2
    >>> biases = fit_biases(unsure, labels, prevalence=jnp.array([0.9, 0.1]))
    >>> round(float(add_biases(unsure, biases)[0, 1]), 2)
    0.1
    """
    logits, prevalence = _logits(probabilities), jnp.asarray(prevalence)
    weights, bayes = _reweigh(labels, prevalence), _logits(prevalence)
    centre = (bayes - bayes.mean()) / 2
    covariance = BIAS_SPREAD**2 * jnp.eye(len(centre)) + jnp.outer(centre, centre)
    penalty = jnp.linalg.inv(covariance) / len(logits)  # Beside a mean cross-entropy.
    shares = jnp.bincount(jnp.asarray(labels), weights, length=len(prevalence))

    def newton(_: Array, biases: Array) -> Array:
        moved = jax.nn.softmax(logits + biases, where=shares > 0)
        weighted = weights[:, None] * moved
        mean = weighted.sum(axis=0)
        gradient = mean - shares + penalty @ (biases - centre)
        hessian = jnp.diag(mean) - jnp.matmul(weighted.T, moved, precision="highest") + penalty
        step = jnp.linalg.solve(hessian, gradient)
        return biases - step / jnp.maximum(1, jnp.ptp(step))  # A longer step may overshoot.

    return jax.lax.fori_loop(0, NEWTON_STEPS, newton, centre.astype(logits.dtype))


def fit_temperature(
    probabilities: Float[ArrayLike, "image class"],
    labels: Int[ArrayLike, " image"],
    prevalence: Float[ArrayLike, " class"] | None = None,
) -> Float[Array, ""]:
    """Return the temperature within ``TEMPERATURES`` that gives the labels the most likelihood.

    Labels are smoothed by one imagined mistake, as in Platt's method, or images that were all
    called right would ask for certainty.

    Args:
        prevalence: Give it if ``fit_biases`` is to follow, and the temperature allows for them.
            The two are then the bias-corrected temperature scaling of Alexandari et al. (2020).

    A model that says 99% and is right three times in four is softened to about 75%:

    >>> sure, labels = jnp.tile(jnp.array([0.99, 0.01]), (400, 1)), jnp.arange(400) % 4 // 3
    >>> scale_temperature(sure, fit_temperature(sure, labels))[0].round(2)
    Array([0.75, 0.25], dtype=float32)
    """
    logits = _logits(probabilities)
    doubt = 1 / (len(logits) + 1)
    runner_up = jnp.where(jax.nn.one_hot(labels, logits.shape[1]), -jnp.inf, logits).max(axis=1)
    targets = (1 - doubt) * _of_labels(logits, labels) + doubt * runner_up

    def halve(_: Array, ends: tuple[Array, Array]) -> tuple[Array, Array]:
        middle = jnp.sqrt(ends[0] * ends[1])
        scaled, weights = jax.nn.softmax(logits / middle), None
        if prevalence is not None:
            scaled = add_biases(scaled, fit_biases(scaled, labels, prevalence))
            weights = _reweigh(labels, jnp.asarray(prevalence))
        too_sure = jnp.average((scaled * logits).sum(axis=1) - targets, weights=weights) > 0
        return jnp.where(too_sure, middle, ends[0]), jnp.where(too_sure, ends[1], middle)

    low, high = jnp.array(TEMPERATURES, logits.dtype)
    return jax.lax.fori_loop(0, 30, halve, (low, high))[0]


def _logits(probabilities: Float[ArrayLike, "... class"]) -> Float[Array, "... class"]:
    return jnp.log(jnp.asarray(probabilities) + TINY)


def _reweigh(labels: ArrayLike, prevalence: Float[Array, " class"]) -> Float[Array, " image"]:
    """Return weights that sum to 1, under which the images' classes have ``prevalence``."""
    labels = jnp.asarray(labels)
    weights = prevalence[labels] / jnp.bincount(labels, length=len(prevalence))[labels]
    return weights / weights.sum()


def _of_labels(values: Float[Array, "... image class"], labels: ArrayLike) -> Array:
    return (values * jax.nn.one_hot(labels, values.shape[-1], dtype=values.dtype)).sum(axis=-1)
