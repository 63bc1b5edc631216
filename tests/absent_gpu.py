"""XLA's GPU compiler on a machine that has no GPU.

Importing this module, before any other of jaxmed's, replaces ``hardware.program``. Calling a
program then compiles it for the card in ``installed``, and returns made-up numbers of the right
shapes. A job thus goes through its real planning, and every program that it asks for is checked.
"""

import functools
import hashlib
import importlib.util
import os
from typing import NamedTuple

import jax
import numpy as np
from jax.experimental import topologies

from jaxmed import hardware

(TOOLS,) = importlib.util.find_spec("nvidia.cuda_nvcc").submodule_search_locations
os.environ["XLA_FLAGS"] = f"--xla_gpu_cuda_data_dir={TOOLS} --xla_gpu_autotune_level=0"
jax.config.update("jax_platforms", "cpu")


class Card(NamedTuple):
    name: str
    capability: tuple[int, int]
    multiprocessors: int
    shared_kilobytes: int
    threads: int
    gigabytes: int
    gigabytes_a_second: int

    @functools.cache  # noqa: B019
    def sharding(self):
        """Describe the card as XLA's ``GpuTargetConfigProto``, and place arrays on it."""
        limits = {
            "core_count": self.multiprocessors,
            "fpus_per_core": 128,
            "clock_rate_ghz": 1.6,
            "threads_per_warp": 32,
            "threads_per_block_limit": 1024,
            "threads_per_core_limit": self.threads,
            "block_dim_limit_x": 2**31 - 1,
            "block_dim_limit_y": 2**16 - 1,
            "block_dim_limit_z": 2**16 - 1,
            "registers_per_core_limit": 2**16,
            "registers_per_block_limit": 2**16,
            "shared_memory_per_block": 48 << 10,
            "shared_memory_per_block_optin": self.shared_kilobytes << 10,
            "shared_memory_per_core": self.shared_kilobytes << 10,
            "l2_cache_size": 4 << 20,
            "device_memory_size": self.gigabytes << 30,
            "memory_bandwidth": self.gigabytes_a_second * 10**9,
            "cuda_compute_capability": "{{ major: {} minor: {} }}".format(*self.capability),
        }
        config = f"""
            platform_name: "CUDA"
            device_description_str: "{self.name}"
            runtime_version {{ major: 12 minor: 9 }}
            dnn_version_info {{ major: 9 minor: 10 }}
            gpu_device_info {{ {" ".join(f"{name}: {value}" for name, value in limits.items())} }}
        """
        layout = topologies.get_topology_desc("gpu", "cuda", target_config=config, topology="1x1x1")
        return jax.sharding.SingleDeviceSharding(layout.devices[0])


CARDS = {
    "h100": Card("NVIDIA H100 80GB HBM3", (9, 0), 132, 227, 2048, 80, 3350),
    "t4": Card("Tesla T4", (7, 5), 40, 64, 1024, 16, 320),
}


class Installed:
    """The card that programs compile for, and the names of those that a job has called."""

    card = None
    called = None
    marks = None  # A folder with a file for each program that has compiled.


def install(card, marks, monkeypatch):
    Installed.card, Installed.called, Installed.marks = card, set(), marks
    monkeypatch.setattr(hardware, "on_cpu", lambda: False)
    monkeypatch.setattr(hardware, "cores", lambda: 1)
    monkeypatch.setattr(hardware, "device_kind", lambda: card.name)
    monkeypatch.setattr(hardware, "has_fast_bfloat16", lambda: card.capability >= (8, 0))
    monkeypatch.setattr(hardware, "free_bytes", lambda: card.gigabytes << 30)
    monkeypatch.setattr(hardware, "flop_rate", lambda: 1e13)
    return Installed.called


class Program:
    """Stands in for a jitted function."""

    def __init__(self, jitted):
        self.jitted, self.trace = jitted, jitted.trace

    def lower(self, *arguments, **keywords):
        arguments, keywords = jax.tree.map(_on_card, (arguments, keywords))
        return self.jitted.lower(*arguments, **keywords)

    def __call__(self, *arguments, **keywords):
        return jax.tree.map(_made_up, self.compile(*arguments, **keywords))

    def compile(self, *arguments, **keywords):
        """Return the shapes of the results."""
        lowered = self.lower(*arguments, **keywords)
        digest = hashlib.sha256((Installed.card.name + lowered.as_text()).encode()).hexdigest()
        if not (mark := Installed.marks / digest).exists():
            lowered.compile()
            mark.touch()
        Installed.called.add(self.jitted.__name__)
        return lowered.out_info


def _jit(function, real=jax.jit, **options):
    """jaxmed's small jitted functions are compiled for the card too, and then run on the CPU."""
    jitted = real(function, **options)
    is_ours = getattr(function, "__module__", "").startswith("jaxmed.")
    if not is_ours or "compiler_options" in options:
        return jitted

    def call(*arguments, **keywords):
        if not any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves((arguments, keywords))):
            Program(jitted).compile(*arguments, **keywords)
        return jitted(*arguments, **keywords)

    call.lower, call.trace = jitted.lower, jitted.trace
    return call


def _on_card(leaf):
    if not hasattr(leaf, "dtype"):
        return leaf
    dtype = jax.dtypes.canonicalize_dtype(leaf.dtype, allow_extended_dtype=True)
    return jax.ShapeDtypeStruct(leaf.shape, dtype, sharding=Installed.card.sharding())


def _made_up(output):
    if jax.dtypes.issubdtype(output.dtype, jax.dtypes.prng_key):
        return jax.random.split(jax.random.key(0), output.shape)
    return jax.device_put(np.full(output.shape, 0.5).astype(output.dtype))


hardware.program = lambda *a, real=hardware.program, **k: Program(real(*a, **k))
jax.jit = _jit
