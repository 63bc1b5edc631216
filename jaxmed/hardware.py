"""What jaxmed asks of the machine it runs on."""

import ctypes
import functools
import itertools
import os
import sys
import time
from collections import deque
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


def device_kind() -> str:
    """Name the model of the device, such as ``"NVIDIA H100 80GB HBM3"`` or ``"cpu"``."""
    return jax.local_devices()[0].device_kind


def has_fast_bfloat16() -> bool:
    """Say whether this is an accelerator with bfloat16 units. NVIDIA's have them from Ampere on."""
    device = jax.local_devices()[0]
    return float(device.compute_capability) >= 8 if _is_nvidia(device) else not on_cpu()


def cores() -> int:
    """Count the cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def describe() -> str:
    """Name what the work runs on."""
    count, kind = jax.local_device_count(), device_kind()
    own = f"{count} × {kind}" if count > 1 else kind
    if on_cpu() and count == 1:
        own = f"the CPU, with {cores()} core{'s' * (cores() > 1)}"
    return own if jax.process_count() == 1 else f"{own}, in each of {jax.process_count()} processes"


def mesh(devices: int) -> jax.sharding.Mesh:
    """Line up so many local devices, along the one axis that work is sharded over."""
    return jax.sharding.Mesh(jax.local_devices()[:devices], ("devices",))


def free_bytes() -> int:
    """Return the memory that this process could still take, on the device that has least."""
    import psutil

    if on_cpu():
        return psutil.virtual_memory().available
    return min(map(_free_on_accelerator, jax.local_devices()))


def example_bytes() -> int:
    """Return how many bytes of training data the device may hold. More than this is streamed."""
    return 512 << 20 if on_cpu() else free_bytes() // 8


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
    function: Callable[[T], R],
    items: Iterable[T],
    workers: int | None = None,
    ahead: int | None = None,
) -> Iterator[R]:
    """Map over ``items`` in order, from a thread for each core. XLA and Pillow release the GIL.

    At most ``ahead`` items are begun before their results are asked for. By default, all are.
    """
    pool = ThreadPoolExecutor(workers or cores())
    try:
        futures = (pool.submit(function, item) for item in items)
        pending = deque(itertools.islice(futures, ahead))
        while pending:
            pending.extend(itertools.islice(futures, 1))
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def program(function: Callable[..., Any], *, one_core: bool = False, **options: Any) -> Any:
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


def _is_nvidia(device: Any) -> bool:
    return "cuda" in device.client.platform_version


def _free_on_accelerator(device: Any) -> int:
    """Return the larger of what lies idle in JAX's pool, and what the pool could still claim.

    They are not added, since one buffer cannot span the two. Only the driver knows what other
    programs have taken.
    """
    own = device.memory_stats() or {}
    used, limit = own.get("bytes_in_use", 0), own.get("bytes_limit", sys.maxsize)
    if not _is_nvidia(device):
        return own.get("bytes_limit", 4 << 30) - used
    pool = own.get("pool_bytes", used)
    return max(pool - used, min(limit - pool, _unclaimed_bytes(device.local_hardware_id)))


def _unclaimed_bytes(card: int) -> int:
    """Ask CUDA's driver, in the context that JAX already holds on that card."""
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    free, total = ctypes.c_size_t(), ctypes.c_size_t()

    def call(name: str, *arguments: Any) -> None:
        if status := getattr(driver, name)(*arguments):
            raise OSError(f"cannot read the free memory of GPU {card}: {name} gave error {status}")

    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), card)
    call("cuCtxPushCurrent_v2", context)
    call("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
    call("cuCtxPopCurrent_v2", ctypes.byref(context))
    call("cuDevicePrimaryCtxRelease_v2", card)
    return free.value
