"""The training step, written once for one candidate, and the programs that run it for many."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, PRNGKeyArray

from jaxmed.hardware import program
from jaxmed.models import Weights
from jaxmed.training.family import Family, Widths
from jaxmed.training.feed import Block
from jaxmed.training.optimizers import Moments, descend
from jaxmed.training.preparation import Preparation


class Bucket(NamedTuple):
    """All that is static in a training program. Candidates that fit in it share it.

    Attributes:
        widths: The widths that the networks are padded to.
        rows: The examples in one pass through the network. A smaller batch is padded.
        accumulates: Whether a batch may be larger than ``rows``, and take several passes.
        optimizers: Those that a candidate may choose from.
    """

    widths: Widths
    rows: int
    accumulates: bool
    optimizers: tuple[str, ...]


class Hyper(NamedTuple):
    """A candidate as arrays. ``optimizer`` is a position in its bucket's."""

    learning_rate: Any
    momentum: Any
    l2: Any
    optimizer: Any
    batch_size: Any
    settings: dict[str, Any]


class State(NamedTuple):
    weights: Weights
    moments: Moments


@functools.partial(program, static_argnums=(0, 1))
def start(family: Family, padded: Widths, key: PRNGKeyArray, widths: Array) -> State:
    """Return the initial state for each row of true ``widths``."""
    wide = family.draw(padded, key)

    def one(widths: Array) -> State:
        return State(family.narrow(wide, widths), Moments.zeros(wide))

    return _over_population(one, widths)


@functools.partial(program, static_argnums=(0, 1), donate_argnames="state")
def train(
    family: Family, bucket: Bucket, prepare: Preparation, block: Block, hyper: Hyper, state: State
) -> State:
    """Take every candidate through the batches that begin in ``block``."""

    def one(hyper: Hyper, state: State) -> State:
        step = functools.partial(_step, family, bucket, prepare, block, hyper)
        first, last = (_ceiling(draw, hyper.batch_size) for draw in (block.start, block.stop))
        return jax.lax.fori_loop(first, last, step, state)

    return _over_population(one, hyper, state)


@functools.partial(program, static_argnums=(0, 1, 2))
def total_loss(
    family: Family,
    padded: Widths,
    rows: int,
    prepare: Preparation,
    block: Block,
    settings: dict[str, Array],
    weights: Weights,
) -> Float[Array, " population"]:
    """Sum each candidate's cross-entropy over ``block``, without augmentation or dropout."""

    def one(settings: dict[str, Array], weights: Weights) -> Array:
        def add(index: Array, total: Array) -> Array:
            inputs, labels, _, real = _take(block, block.start + index * rows, rows, block.stop)
            logits = family.apply(padded, settings, weights, prepare(inputs), None)
            return total + _cross_entropy(logits, labels, real)

        return jax.lax.fori_loop(0, _ceiling(block.stop - block.start, rows), add, jnp.float32(0))

    return _over_population(one, settings, weights)


def _step(
    family: Family,
    bucket: Bucket,
    prepare: Preparation,
    block: Block,
    hyper: Hyper,
    number: Array,
    state: State,
) -> State:
    """Descend on the mean cross-entropy of batch ``number``, plus l2·Σw²."""
    first = number * hyper.batch_size
    size = jnp.minimum(hyper.batch_size, block.end - first)

    def loss(weights: Weights, index: Array | int) -> Array:
        inputs, labels, keys, real = _take(
            block, first + index * bucket.rows, bucket.rows, first + size
        )
        logits = family.apply(bucket.widths, hyper.settings, weights, prepare(inputs, keys), keys)
        return _cross_entropy(logits, labels, real) / size

    gradient = functools.partial(jax.grad(loss), state.weights)
    if bucket.accumulates:
        slope = jax.lax.fori_loop(
            0,
            _ceiling(size, bucket.rows),
            lambda index, slope: optax.tree.add(slope, gradient(index)),
            optax.tree.zeros_like(state.weights),
        )
    else:
        slope = gradient(0)
    for path in filter(family.network.penalised, slope):
        slope[path] += 2 * hyper.l2 * state.weights[path]
    return State(
        *descend(
            bucket.optimizers, hyper.optimizer, hyper.learning_rate, hyper.momentum, slope, *state
        )
    )


def _take(block: Block, first: Array, rows: int, stop: Array) -> tuple[Array, Array, Array, Array]:
    """Return inputs, labels and keys for ``rows`` draws, and which of them come before ``stop``."""
    draws = first + jnp.arange(rows)
    at = jnp.minimum(draws, stop - 1) - block.start
    keys = jax.random.wrap_key_data(block.keys[at], impl="threefry2x32")
    return block.inputs[block.rows[at]], block.labels[at], keys, draws < stop


def _cross_entropy(logits: Array, labels: Array, real: Array) -> Array:
    targets = jax.nn.one_hot(labels, logits.shape[-1], dtype=logits.dtype)
    return jnp.where(real, optax.softmax_cross_entropy(logits, targets), 0).sum()


def _ceiling(numerator: Array, denominator: Array | int) -> Array:
    return (numerator + denominator - 1) // denominator


def _over_population(function: Callable[..., Any], *stacked: Any) -> Any:
    """Map over the leading axis. A lone candidate skips ``vmap``, which slows convolutions."""
    if len(jax.tree.leaves(stacked)[0]) > 1:
        return jax.vmap(function)(*stacked)
    alone = function(*jax.tree.map(lambda leaf: leaf[0], stacked))
    return jax.tree.map(lambda leaf: leaf[None], alone)
