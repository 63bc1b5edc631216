"""What jaxmed asks of the machine it runs on."""

import functools
import os
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import jax
from jax.experimental.xla_metadata import set_xla_metadata
from jaxtyping import Array

T = TypeVar("T")
R = TypeVar("R")


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def cores() -> int:
    """Count the cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def describe() -> str:
    """Name what the work runs on."""
    count, kind = jax.local_device_count(), jax.local_devices()[0].device_kind
    own = f"{count} × {kind}" if count > 1 else kind
    if on_cpu() and count == 1:
        own = f"the CPU, with {cores()} core{'s' * (cores() > 1)}"
    return own if jax.process_count() == 1 else f"{own}, in each of {jax.process_count()} processes"


def mesh(devices: int) -> jax.sharding.Mesh:
    """Line up so many local devices, along the axis that a population is sharded over."""
    return jax.sharding.Mesh(jax.local_devices()[:devices], ("population",))


def device_bytes() -> int:
    """Return the memory to plan for: the accelerator's own, or a modest share of a host's."""
    return (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", 4 << 30)


def example_bytes() -> int:
    """Return the room on the device for training data. More than this is streamed."""
    return device_bytes() // 8


def free_bytes() -> int:
    """Return the most memory that a job could take on the device."""
    import psutil

    return psutil.virtual_memory().available if on_cpu() else device_bytes()


@functools.cache
def flop_rate() -> float:
    """Time a matrix product, and return its floating-point operations a second."""
    side, seconds = 768 if on_cpu() else 8192, []
    square, matrix = program(lambda x: x @ x), jax.numpy.ones((side, side), "float32")
    for _ in range(8):
        began = time.perf_counter()
        square(matrix).block_until_ready()
        seconds.append(time.perf_counter() - began)
    return 2 * side**3 / min(seconds)


def thread_map(
    function: Callable[[T], R], items: Iterable[T], workers: int | None = None
) -> Iterator[R]:
    """Map over ``items`` in order, from a thread for each core. XLA and Pillow release the GIL."""
    pool = ThreadPoolExecutor(workers or cores())
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def program(
    function: Callable[..., R], *, one_core: bool = False, **options: Any
) -> Callable[..., R]:
    """Like ``jax.jit``, for a whole program that is never called under another transformation.

    Each program carries its own CPU tuning, so that no global setting changes: vectors at full
    width, and XLA's own kernels in place of YNNPACK's, which were no faster on any of our models.
    ``one_core`` suits a program that runs from a thread for each core.
    """
    tuning = {"xla_cpu_prefer_vector_width": 512, "xla_cpu_experimental_ynn_fusion_type": ""}
    if one_core:
        tuning["xla_disable_hlo_passes"] = "cpu-parallel-task-assigner"
    return jax.jit(function, compiler_options=tuning, **options)


def calls_lapack(function: Callable[..., Any], *arguments: Any) -> bool:
    """Say whether a function does linear algebra through LAPACK.

    A batched LAPACK call waits on XLA's thread pool from inside that pool. Such programs must run
    one at a time: as many of them as there are cores would deadlock.
    """
    return "@lapack_" in jax.jit(function).lower(*arguments).as_text()


def unfused(function: Callable[..., Array]) -> Callable[..., Array]:
    """Keep an elementwise function in a loop of its own, where XLA vectorises it.

    Fused into a sum or a short inner loop, it can run several times slower on a CPU.
    """
    compiled = jax.jit(function)

    @functools.wraps(function)
    def call(*arguments: Any) -> Array:
        return set_xla_metadata(compiled(*arguments), inlineable="false")

    return call
