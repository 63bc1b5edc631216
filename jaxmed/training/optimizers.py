"""Optax's optimizers on one shared state, so that which of them runs may be a traced value."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array

from jaxmed.models import Weights


class Moments(NamedTuple):
    steps: Array
    first: Weights
    second: Weights

    @classmethod
    def zeros(cls, weights: Weights) -> "Moments":
        zeros = optax.tree.zeros_like
        return cls(jnp.zeros((), jnp.int32), zeros(weights), zeros(weights))


def _adam(grads: Weights, moments: Moments, momentum: Array) -> tuple[Weights, Moments]:
    step, state = optax.scale_by_adam(b1=momentum).update(grads, optax.ScaleByAdamState(*moments))
    return step, Moments(*state)


def _sgd(grads: Weights, moments: Moments, momentum: Array) -> tuple[Weights, Moments]:
    step, state = optax.trace(momentum).update(grads, optax.TraceState(moments.first))
    return step, moments._replace(first=state.trace)


def _rmsprop(grads: Weights, moments: Moments, momentum: Array) -> tuple[Weights, Moments]:
    scaled, state = optax.scale_by_rms().update(grads, optax.ScaleByRmsState(moments.second))
    return _sgd(scaled, moments._replace(second=state.nu), momentum)


UPDATES = {"adam": _adam, "sgd": _sgd, "rmsprop": _rmsprop}


def descend(
    among: Sequence[str],
    position: Array,
    learning_rate: Array,
    momentum: Array,
    grads: Weights,
    weights: Weights,
    moments: Moments,
) -> tuple[Weights, Moments]:
    """Take one step of the optimizer ``among[position]``. For Adam, ``momentum`` is β₁."""
    options = [UPDATES[name](grads, moments, momentum) for name in among]
    step, moments = jax.tree.map(lambda *leaves: jax.lax.select_n(position, *leaves), *options)
    return optax.apply_updates(weights, optax.tree.scale(-learning_rate, step)), moments
