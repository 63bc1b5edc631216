"""What suits an accelerator: bfloat16, little padding, and chunks that fit in memory."""

import re
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from test_trainer import KEY, STAGES, make_trainer, population

from jaxmed import hardware
from jaxmed.models import NETWORKS
from jaxmed.models.kernels import convolution
from jaxmed.training import (
    Candidate,
    Examples,
    Objective,
    Trainer,
    Vmapped,
    is_mixed,
    memory,
    memory_needed,
)
from jaxmed.training.chunk import Task, padding_share
from jaxmed.training.family import Family


@pytest.mark.parametrize("name", NETWORKS)
def test_every_product_of_a_mixed_pass_is_in_bfloat16(name):
    static = {"trunk": "resnet18"} if name == "fine-tuned" else {}
    shape = {"dense-head": (8,), "attention-head": (4, 8), "vitnet": (2, 2, 2048)}
    family = Family.of(NETWORKS[name], shape.get(name, (32, 32, 3)), 2, static)
    widths, keys = (3,) * len(family.network.widths), jax.random.split(KEY, 2)

    def forward(inputs):
        with convolution.form("grouped"):
            return family.apply(widths, {}, family.draw(widths, {}, KEY), inputs, keys, None)

    text = str(jax.make_jaxpr(forward)(np.zeros((2, *family.shape), jax.numpy.bfloat16)))
    types = re.findall(r"(\w+)\[\d+,[\d,]+\] = (?:dot_general|conv_general_dilated)", text)
    assert set(types) == {"bf16"}


def test_a_population_takes_as_many_lanes_as_the_compiler_says_will_fit(monkeypatch):
    def lanes():
        trainer = make_trainer("lvm", Vmapped(form="grouped", memory_share=1))
        return trainer.plan(trainer.start(population("lvm")[1:2] * 6), Task(STAGES))[0][0]

    roomy = lanes()
    family, bucket = roomy.family, roomy.bucket
    needed = memory.step_bytes(family, bucket)
    assert 4 * 3 * family.size(bucket.widths) < needed
    assert 1.25 * needed < memory.upper_bound(family, bucket)
    monkeypatch.setattr(hardware, "free_bytes", lambda: 3.1 * needed)
    assert (roomy.lanes, lanes().lanes) == (6, 3)


@pytest.mark.parametrize(("capability", "mixed"), [("7.5", False), ("8.6", True), ("12.0", True)])
def test_only_a_card_with_bfloat16_trains_in_it_by_default(capability, mixed, monkeypatch):
    client = SimpleNamespace(platform_version="PJRT C API\ncuda 12090")
    card = SimpleNamespace(client=client, compute_capability=capability)
    monkeypatch.setattr(jax, "local_devices", lambda: [card])
    assert is_mixed() == mixed


@pytest.mark.parametrize(
    ("name", "shape", "count", "widths"),
    [
        ("dense-head", (1280,), 256, {"units": (64, 512)}),
        (
            "lvm",
            (32, 32, 3),
            32,
            {f"filters{i}": (8 << i, 16 << i) for i in (1, 2, 3)} | {"units": (64, 256)},
        ),
    ],
)
def test_padding_takes_under_30_percent_of_a_large_population(name, shape, count, widths):
    rng, data = np.random.default_rng(0), Examples(np.ones((2, 1, *shape), "f"), np.arange(2))
    candidates = [
        Candidate(
            batch_size=int(rng.choice([16, 32, 64, 128])),
            network={key: int(rng.integers(*limits)) for key, limits in widths.items()},
        )
        for _ in range(count)
    ]
    largest = Candidate(batch_size=128, network={key: high for key, (_, high) in widths.items()})
    trainer = Trainer(NETWORKS[name], data, data, 2, largest, key=KEY, schedule="vmapped")
    chunks = [chunk for chunk, _ in trainer.plan(trainer.start(candidates), Task(STAGES))]
    assert len(chunks) <= 16
    assert padding_share(chunks) < 0.3
    family, widest = chunks[0].family, (*largest.network.values(),)
    assert family.flops(widest) == pytest.approx(family.cost(widest).flops, rel=1e-6)


@pytest.mark.parametrize(
    ("own", "unclaimed", "free"),
    [
        ({"bytes_limit": 12, "pool_bytes": 0, "bytes_in_use": 0}, 15, 12),
        ({"bytes_limit": 12, "pool_bytes": 1, "bytes_in_use": 1}, 5, 5),  # The card is shared.
        ({"bytes_limit": 12, "pool_bytes": 12, "bytes_in_use": 2}, 3, 10),  # JAX preallocated.
        (None, 7, 7),
    ],
)
def test_free_memory_allows_for_other_programs(own, unclaimed, free, monkeypatch):
    client = SimpleNamespace(platform_version="cuda 12090")
    card = SimpleNamespace(client=client, local_hardware_id=3, memory_stats=lambda: own)
    monkeypatch.setattr(jax, "local_devices", lambda: [card])
    monkeypatch.setattr(hardware, "on_cpu", lambda: False)
    monkeypatch.setattr(hardware, "_unclaimed_bytes", {3: unclaimed}.get)
    assert hardware.free_bytes() == free


def test_vmapped_programs_run_at_once_only_if_all_surely_fit(monkeypatch):
    trainer = make_trainer("dense-head", "vmapped")
    ((chunk, _),) = trainer.plan(trainer.start(population("dense-head")), Task(STAGES))
    each = chunk.lanes * memory.upper_bound(chunk.family, chunk.bucket)
    for free, workers in [(1, 1), (5, 2), (100, 4)]:
        monkeypatch.setattr(hardware, "free_bytes", lambda free=free: free * each)
        assert Vmapped().workers(chunk.family, chunk.bucket, chunk.lanes, 4) == workers


def test_the_memory_check_asks_the_compiler_only_if_it_must_and_needs_no_labels():
    def errors(outputs, labels):
        return ((outputs - labels) ** 2).mean(axis=1), abs(outputs - labels).mean(axis=1)

    def needed(free):
        options = {"is_searched": False, "schedule": "threaded", "precision": "float32"}
        given = NETWORKS["dense-head"], (20,), 3, population("dense-head")[1]
        return memory_needed(*given, objective=Objective(errors, "error"), **options, free=free)

    assert needed(1 << 30) == 0
    assert needed(100) > 4 * 2 * 20 * 16
    assert needed(needed(100)) == 0
