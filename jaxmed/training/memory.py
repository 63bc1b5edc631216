"""How much memory training takes on the device.

The compiler knows, but asking it costs a compilation. So a generous bound, read from the network's
trace, is tried first. The bound only ever admits work: whatever is divided or refused for lack of
memory is judged by the compiler's own figure.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp

from jaxmed.training import step
from jaxmed.training.family import Family
from jaxmed.training.feed import Block
from jaxmed.training.objectives import RECONSTRUCTION, Objective
from jaxmed.training.preparation import Preparation
from jaxmed.training.step import Bucket, Hyper

# Stands in for any loss that reads labels, whose shape is not known here. Beside a network's
# activations, what such a loss writes down is negligible.
_UNLABELLED = Objective(lambda outputs, _: RECONSTRUCTION.measure(outputs, jnp.zeros(())), "size")


def count_fitting(family: Family, bucket: Bucket, wanted: int, available: float) -> int:
    """Return how many of the ``wanted`` candidates can train at once in ``available`` bytes."""
    if wanted * upper_bound(family, bucket) <= available:
        return wanted
    return min(int(available / step_bytes(family, bucket)), wanted)


def upper_bound(family: Family, bucket: Bucket) -> int:
    """Count weights and two moments, old and new, a gradient, and every activation of a pass."""
    rows = bucket.rows * (3 if bucket.form == "products" else 1)  # Patches are large.
    return 4 * (7 * family.size(bucket.widths) + rows * family.cost(bucket.widths).numbers)


@functools.cache
def step_bytes(family: Family, bucket: Bucket) -> int:
    """Compile the training step, and return the bytes of the buffers that one candidate needs."""
    lanes, rows = 2 if bucket.form else 1, bucket.rows  # A form shows only under vmap.
    objective = bucket.objective if bucket.objective.reconstructs else _UNLABELLED
    bucket = bucket._replace(devices=1, objective=objective)

    def floats(*shape: int) -> Any:
        return jax.ShapeDtypeStruct(shape, jnp.float32)

    def integers(*shape: int) -> Any:
        return jax.ShapeDtypeStruct(shape, jnp.int32)

    static, widths = (family, bucket.widths, 1, ()), integers(lanes, len(bucket.widths))
    state = step.start.trace(*static, jax.random.key(0), {}, {}, widths).out_info
    keys, limits = jax.ShapeDtypeStruct((rows, 2), jnp.uint32), [integers()] * 3
    block = Block(floats(rows, *family.shape), integers(rows), integers(rows), keys, *limits)
    hyper = Hyper(floats(lanes), floats(lanes), floats(lanes), integers(lanes), integers(lanes), {})
    prepare = Preparation(floats(family.shape[-1]), floats(family.shape[-1]))
    steps = 2 if bucket.lockstep else None
    lowered = step.train.lower(family, bucket, steps, prepare, block, 0, hyper, state)
    return program_bytes(lowered) // lanes


def program_bytes(lowered: Any) -> int:
    """Compile a lowered program, and return the bytes of all the buffers that it needs.

    Autotuning is off, since it would try kernels in the very memory that may be short.
    """
    sizes = lowered.compile({"xla_gpu_autotune_level": 0}).memory_analysis()
    outputs = sizes.output_size_in_bytes - sizes.alias_size_in_bytes
    return sizes.argument_size_in_bytes + sizes.temp_size_in_bytes + outputs
