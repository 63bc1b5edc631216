"""What training minimises, and the metric that it reports beside the loss."""

from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Shaped

from jaxmed.models import Network

Measures = tuple[Float[Array, " batch"], Shaped[Array, " batch"]]


@dataclass(frozen=True)
class Objective:
    """A loss to minimise, and a metric to report with it.

    An objective is part of a compiled program, so define ``measure`` once: each new function
    compiles anew.

    >>> def errors(outputs, labels):
    ...     return jnp.square(outputs[:, 0] - labels), jnp.abs(outputs[:, 0] - labels)
    >>> regression = Objective(errors, "absolute_error")

    Attributes:
        measure: A JAX function from a batch's float32 outputs and its labels to two vectors, which
            hold each example's loss and each example's metric. The trainer averages them.
        metric: The metric's name, such as ``"accuracy"``.
        reconstructs: Whether ``measure`` is given the network's inputs in place of the labels, as
            an autoencoder needs.
    """

    measure: Callable[[Array, Array], tuple[Array, Array]]
    metric: str
    reconstructs: bool = False


def _cross_entropy(
    logits: Float[Array, "batch classes"], labels: Shaped[Array, " batch"]
) -> Measures:
    targets = jax.nn.one_hot(labels.astype(jnp.int32), logits.shape[-1], dtype=logits.dtype)
    return optax.softmax_cross_entropy(logits, targets), logits.argmax(-1) == labels


def _reconstruction(outputs: Float[Array, "batch ..."], inputs: Float[Array, "..."]) -> Measures:
    errors = (outputs - inputs).reshape(len(outputs), -1)
    return jnp.square(errors).mean(axis=1), jnp.abs(errors).mean(axis=1)


CROSS_ENTROPY = Objective(_cross_entropy, "accuracy")
RECONSTRUCTION = Objective(_reconstruction, "absolute_error", reconstructs=True)


def default_objective(network: Network) -> Objective:
    """Return the squared error for an autoencoder, and the cross-entropy for any other network."""
    return RECONSTRUCTION if network.reconstructs else CROSS_ENTROPY
