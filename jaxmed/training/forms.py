"""Which way of vmapping a convolution is faster on this device."""

import functools
import timeit

import jax
import jax.numpy as jnp

from jaxmed import hardware
from jaxmed.models.kernels import convolution
from jaxmed.storage import cache


@functools.cache
def faster_form() -> str:
    """Return the faster of ``convolution.FORMS``.

    The cache keeps the answer, so that a repeated run rounds as the first did.
    """
    file = cache.shelf(f"form {hardware.device_kind()} {jax.__version__}") / "form"
    if not file.is_file() or file.read_text("latin-1") not in convolution.FORMS:
        seconds = time_forms()
        file.write_text(min(seconds, key=seconds.__getitem__))
    return file.read_text()


def time_forms() -> dict[str, float]:
    """Time a population's forward and backward pass through the middle layer of a small CNN."""
    lanes, batch = (4, 4) if hardware.on_cpu() else (8, 64)
    dtype = jnp.bfloat16 if hardware.has_fast_bfloat16() else jnp.float32
    maps = jnp.ones((lanes, batch, 16, 16, 32), dtype)
    kernels = jnp.ones((lanes, 3, 3, 32, 64), dtype)

    def seconds(form: str) -> float:
        def loss(x: jax.Array, kernel: jax.Array) -> jax.Array:
            with convolution.form(form):
                return jnp.square(convolution.convolve(x, kernel)).sum()

        grad = hardware.program(jax.vmap(jax.grad(loss, (0, 1))))
        return min(timeit.repeat(lambda: jax.block_until_ready(grad(maps, kernels)), number=1))

    return {form: seconds(form) for form in convolution.FORMS}
