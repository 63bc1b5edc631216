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
    """The weights that have moments are those that train."""

    weights: Weights
    moments: Moments


Tally = Float[Array, "2"]  # The loss and the metric, each summed over examples.


@functools.partial(program, static_argnums=(0, 1, 2))
def start(
    family: Family,
    padded: Widths,
    frozen: tuple[str, ...],
    key: PRNGKeyArray,
    inherited: Weights,
    widths: Array,
) -> State:
    """Return the initial state for each row of true ``widths``."""
    wide = family.draw(padded, key) | inherited
    return _over_population(lambda own: _at_rest(family, frozen, family.narrow(wide, own)), widths)


@functools.partial(program, static_argnums=(0, 1))
def restart(family: Family, frozen: tuple[str, ...], weights: Weights) -> State:
    """Return the state in which a later stage begins."""
    return _over_population(functools.partial(_at_rest, family, frozen), weights)


@functools.partial(program, static_argnums=(0, 1), donate_argnames="state")
def train(
    family: Family, bucket: Bucket, prepare: Preparation, block: Block, hyper: Hyper, state: State
) -> tuple[State, Tally]:
    """Take every candidate through the batches that begin in ``block``."""

    def one(hyper: Hyper, state: State) -> tuple[State, Tally]:
        def step(number: Array, carry: tuple[State, Tally]) -> tuple[State, Tally]:
            state, tally = _step(family, bucket, prepare, block, hyper, number, carry[0])
            return state, carry[1] + tally

        first, last = (_ceiling(draw, hyper.batch_size) for draw in (block.start, block.stop))
        return jax.lax.fori_loop(first, last, step, (state, jnp.zeros(2, jnp.float32)))

    return _over_population(one, hyper, state)


@functools.partial(program, static_argnums=(0, 1, 2))
def validate(
    family: Family,
    padded: Widths,
    rows: int,
    prepare: Preparation,
    block: Block,
    settings: dict[str, Array],
    weights: Weights,
) -> Tally:
    """Measure every candidate on ``block``, without augmentation or dropout.

    An autoencoder keeps its noise, under fixed keys: a clean input it could merely copy.
    """

    def one(settings: dict[str, Array], weights: Weights) -> Tally:
        def add(index: Array, total: Tally) -> Tally:
            inputs, labels, keys, real = _take(block, block.start + index * rows, rows, block.stop)
            inputs, noise = prepare(inputs), keys if family.network.reconstructs else None
            outputs, _ = family.apply(padded, settings, weights, inputs, noise, real)
            return total + _tally(family, outputs, inputs, labels, real)

        passes = _ceiling(block.stop - block.start, rows)
        return jax.lax.fori_loop(0, passes, add, jnp.zeros(2, jnp.float32))

    return _over_population(one, settings, weights)


def _at_rest(family: Family, frozen: tuple[str, ...], weights: Weights) -> State:
    return State(weights, Moments.zeros({path: weights[path] for path in family.trained(frozen)}))


def _step(
    family: Family,
    bucket: Bucket,
    prepare: Preparation,
    block: Block,
    hyper: Hyper,
    number: Array,
    state: State,
) -> tuple[State, Tally]:
    """Descend on the mean loss of batch ``number``, plus l2·Σw²."""
    first = number * hyper.batch_size
    size = jnp.minimum(hyper.batch_size, block.end - first)
    trained = {path: state.weights[path] for path in state.moments.first}

    def loss(trained: Weights, index: Array | int) -> tuple[Array, tuple[Tally, Weights]]:
        inputs, labels, keys, real = _take(
            block, first + index * bucket.rows, bucket.rows, first + size
        )
        inputs = prepare(inputs, keys)
        outputs, weights = family.apply(
            bucket.widths, hyper.settings, state.weights | trained, inputs, keys, real
        )
        tally = _tally(family, outputs, inputs, labels, real)
        return tally[0] / size, (tally, weights)

    gradient = functools.partial(jax.grad(loss, has_aux=True), trained)

    def add(index: Array, sums: tuple[Weights, Tally]) -> tuple[Weights, Tally]:
        slope, (tally, _) = gradient(index)
        return optax.tree.add(sums, (slope, tally))

    if bucket.accumulates:
        nothing = optax.tree.zeros_like(trained), jnp.zeros(2, jnp.float32)
        slope, tally = jax.lax.fori_loop(0, _ceiling(size, bucket.rows), add, nothing)
        weights = state.weights
    else:
        slope, (tally, weights) = gradient(0)
    for path in filter(family.network.penalised, slope):
        slope[path] += 2 * hyper.l2 * trained[path]
    rule = bucket.optimizers, hyper.optimizer, hyper.learning_rate, hyper.momentum
    trained, moments = descend(*rule, slope, trained, state.moments)
    return State(weights | trained, moments), tally


def _take(block: Block, first: Array, rows: int, stop: Array) -> tuple[Array, Array, Array, Array]:
    """Return inputs, labels and keys for ``rows`` draws, and which of them come before ``stop``."""
    draws = first + jnp.arange(rows)
    at = jnp.minimum(draws, stop - 1) - block.start
    keys = jax.random.wrap_key_data(block.keys[at], impl="threefry2x32")
    return block.inputs[block.rows[at]], block.labels[at], keys, draws < stop


def _tally(family: Family, outputs: Array, inputs: Array, labels: Array, real: Array) -> Tally:
    """Sum cross-entropy and right answers, or else an autoencoder's squared and absolute error."""
    if family.network.reconstructs:
        errors = (outputs - inputs).reshape(len(inputs), -1)
        measures = [jnp.square(errors).mean(axis=1), jnp.abs(errors).mean(axis=1)]
    else:
        targets = jax.nn.one_hot(labels, outputs.shape[-1], dtype=outputs.dtype)
        measures = [optax.softmax_cross_entropy(outputs, targets), outputs.argmax(-1) == labels]
    return jnp.where(real, jnp.stack(measures), 0).sum(axis=1)


def _ceiling(numerator: Array, denominator: Array | int) -> Array:
    return (numerator + denominator - 1) // denominator


def _over_population(function: Callable[..., Any], *stacked: Any) -> Any:
    """Map over the leading axis. A lone candidate skips ``vmap``, which slows convolutions."""
    if len(jax.tree.leaves(stacked)[0]) > 1:
        return jax.vmap(function)(*stacked)
    alone = function(*jax.tree.map(lambda leaf: leaf[0], stacked))
    return jax.tree.map(lambda leaf: leaf[None], alone)
