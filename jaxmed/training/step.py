"""The training step, written once for one candidate, and the programs that run it for many."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, PRNGKeyArray

from jaxmed.errors import JaxmedError
from jaxmed.hardware import mesh, program
from jaxmed.models import Weights
from jaxmed.models.kernels import convolution
from jaxmed.training.family import Family, Widths
from jaxmed.training.feed import Block
from jaxmed.training.objectives import CROSS_ENTROPY, Objective
from jaxmed.training.optimizers import Moments, descend
from jaxmed.training.preparation import Preparation


class Bucket(NamedTuple):
    """All that is static in a training program. Candidates that fit in it share it.

    Attributes:
        widths: The widths that the networks are padded to.
        rows: The examples in one pass through the network. A smaller batch is padded.
        accumulates: Whether a batch may be larger than ``rows``, and take several passes.
        optimizers: Those that a candidate may choose from.
        lockstep: Whether its loops have a fixed length. A GPU would ask the host whether to go on
            at each turn of any other.
        devices: How many local devices the candidates are sharded over.
        form: One of ``convolution.FORMS``, or None for the device's own.
        mixed: Whether a training pass is in bfloat16.
        stepwise: Whether each step is a call of its own, and not a turn of a compiled loop.
        objective: The loss and the metric.
    """

    widths: Widths
    rows: int
    accumulates: bool
    optimizers: tuple[str, ...]
    lockstep: bool = False
    devices: int = 1
    form: str | None = None
    mixed: bool = False
    stepwise: bool = False
    objective: Objective = CROSS_ENTROPY


class Hyper(NamedTuple):
    """A candidate as arrays. ``optimizer`` is a position in its bucket's."""

    learning_rate: Any
    momentum: Any
    l2: Any
    optimizer: Any
    batch_size: Any
    settings: dict[str, Any]


class State(NamedTuple):
    """The arrays that training changes. Weights that are frozen have no moments."""

    weights: Weights
    moments: Moments


Totals = Float[Array, "2"]  # The loss and the metric, each summed over examples.
PopulationTotals = Float[Array, "population 2"]


@functools.partial(program, static_argnums=range(4))
def start(
    family: Family,
    padded: Widths,
    devices: int,
    frozen: tuple[str, ...],
    key: PRNGKeyArray,
    inherited: Weights,
    settings: dict[str, Array],
    widths: Array,
) -> State:
    """Return the initial state for each row of ``settings`` and true ``widths``."""

    def one(
        key: PRNGKeyArray, inherited: Weights, settings: dict[str, Array], widths: Array
    ) -> State:
        wide = family.draw(padded, settings, key) | inherited
        return _at_rest(family, frozen, family.narrow(wide, widths))

    return _over_population(one, devices, (key, inherited), settings, widths)


@functools.partial(program, static_argnums=range(3))
def restart(family: Family, devices: int, frozen: tuple[str, ...], weights: Weights) -> State:
    """Return the state in which a later stage begins."""
    return _over_population(functools.partial(_at_rest, family, frozen), devices, (), weights)


@functools.partial(program, static_argnums=range(3), donate_argnames="state")
def train(
    family: Family,
    bucket: Bucket,
    steps: int | None,
    prepare: Preparation,
    block: Block,
    offset: Array | int,
    hyper: Hyper,
    state: State,
) -> tuple[State, PopulationTotals]:
    """Take every candidate through the batches that begin in ``block``.

    In lockstep, take only so many ``steps``, from the batch at ``offset``. A candidate that has no
    batches left stands still.
    """

    def one(
        prepare: Preparation, block: Block, offset: Array, hyper: Hyper, state: State
    ) -> tuple[State, Totals]:
        first, last = block.batches(hyper.batch_size)

        def step(turn: Array | int, carry: tuple[State, Totals]) -> tuple[State, Totals]:
            number = first + offset + turn
            state, totals = _step(family, bucket, prepare, block, hyper, number, carry[0])
            moved = state, carry[1] + totals
            return optax.tree.where(number < last, moved, carry) if steps else moved

        carry = state, jnp.zeros(2, jnp.float32)
        return (
            step(0, carry)
            if steps == 1
            else jax.lax.fori_loop(0, steps or last - first, step, carry)
        )

    with convolution.form(bucket.form):
        return _over_population(one, bucket.devices, (prepare, block, offset), hyper, state)


@functools.partial(program, static_argnums=range(7))
def validate(
    family: Family,
    padded: Widths,
    rows: int,
    passes: int | None,
    devices: int,
    form: str | None,
    objective: Objective,
    prepare: Preparation,
    block: Block,
    settings: dict[str, Array],
    weights: Weights,
) -> PopulationTotals:
    """Measure every candidate on ``block``, without augmentation or dropout.

    An autoencoder keeps its noise, under fixed keys: a clean input it could merely copy.
    """

    def one(
        prepare: Preparation, block: Block, settings: dict[str, Array], weights: Weights
    ) -> Totals:
        def add(index: Array | int, total: Totals) -> Totals:
            inputs, labels, keys, real = _take(block, block.start + index * rows, rows, block.stop)
            inputs, noise = prepare(inputs), keys if objective.reconstructs else None
            outputs, _ = family.apply(padded, settings, weights, inputs, noise, real)
            return total + _totals(objective, outputs, inputs, labels, real)

        turns = passes or _ceiling(block.stop - block.start, rows)
        return jax.lax.fori_loop(0, turns, add, jnp.zeros(2, jnp.float32))

    with convolution.form(form):
        return _over_population(one, devices, (prepare, block), settings, weights)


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
) -> tuple[State, Totals]:
    """Descend on the mean loss of batch ``number``, plus l2·Σw²."""
    first = number * hyper.batch_size
    size = jnp.minimum(hyper.batch_size, block.end - first)
    trained = {path: state.weights[path] for path in state.moments.first}

    def loss(trained: Weights, index: Array | int) -> tuple[Array, tuple[Totals, Weights]]:
        inputs, labels, keys, real = _take(
            block, first + index * bucket.rows, bucket.rows, first + size
        )
        inputs = prepare(inputs, keys)
        shown = inputs.astype(jnp.bfloat16) if bucket.mixed else inputs
        outputs, statistics = family.apply(
            bucket.widths, hyper.settings, state.weights | trained, shown, keys, real
        )
        totals = _totals(bucket.objective, outputs, inputs, labels, real)
        return totals[0] / size, (totals, statistics)

    gradient = functools.partial(jax.grad(loss, has_aux=True), trained)

    def add(index: Array, sums: tuple[Weights, Totals]) -> tuple[Weights, Totals]:
        grads, (totals, _) = gradient(index)
        return optax.tree.add(sums, (grads, totals))

    if bucket.accumulates:
        nothing = optax.tree.zeros_like(trained), jnp.zeros(2, jnp.float32)
        grads, totals = jax.lax.fori_loop(0, _ceiling(size, bucket.rows), add, nothing)
        statistics = {}
    else:
        grads, (totals, statistics) = gradient(0)
    for path in filter(family.network.penalised, grads):
        grads[path] += 2 * hyper.l2 * trained[path]
    rule = bucket.optimizers, hyper.optimizer, hyper.learning_rate, hyper.momentum
    trained, moments = descend(*rule, grads, trained, state.moments)
    return State(state.weights | statistics | trained, moments), totals


def _take(block: Block, first: Array, rows: int, stop: Array) -> tuple[Array, Array, Array, Array]:
    """Return inputs, labels and keys for ``rows`` draws, and which of them come before ``stop``.

    The padding repeats those in turn, which keeps even a batch norm that counts it nearly right.
    """
    turns = jnp.arange(rows)
    at = first - block.start + turns % (stop - first)
    keys = jax.random.wrap_key_data(block.keys[at], impl="threefry2x32")
    return block.inputs[block.rows[at]], block.labels[at], keys, first + turns < stop


def _totals(
    objective: Objective, outputs: Array, inputs: Array, labels: Array, real: Array
) -> Totals:
    """Sum the loss and the metric over the ``real`` rows of a batch."""
    measures = objective.measure(outputs, inputs if objective.reconstructs else labels)
    if (shapes := [*map(jnp.shape, measures)]) != [real.shape] * 2:
        raise JaxmedError(
            f"an objective must give a loss and a metric for each of {len(real)} examples,"
            f" not arrays of {shapes}"
        )
    return jnp.where(real, jnp.stack(measures, dtype=jnp.float32), 0).sum(axis=1)


def _ceiling(numerator: Array, denominator: Array | int) -> Array:
    return (numerator + denominator - 1) // denominator


def _over_population(
    function: Callable[..., Any], devices: int, shared: tuple[Any, ...], *stacked: Any
) -> Any:
    """Map ``function(*shared, *own)`` over the leading axis of ``stacked``.

    Devices never talk to each other. A lone candidate skips ``vmap``, which slows convolutions.
    """
    if devices > 1:
        shards = jax.P("devices")
        return jax.shard_map(
            lambda shared, own: _over_population(function, 1, shared, *own),
            mesh=mesh(devices),
            in_specs=(jax.P(), shards),
            out_specs=shards,
            check_vma=False,
        )(shared, stacked)
    if len(jax.tree.leaves(stacked)[0]) > 1:
        return jax.vmap(functools.partial(function, *shared))(*stacked)
    alone = function(*shared, *jax.tree.map(lambda leaf: leaf[0], stacked))
    return jax.tree.map(lambda leaf: leaf[None], alone)
