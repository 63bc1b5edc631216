"""Trunk features as an accelerator makes them, and what their cache is keyed by."""

import math
import os
import subprocess
import sys
import threading
import time
from dataclasses import replace

import jax
import numpy as np
import pytest
from flax import nnx

from jaxmed import hardware
from jaxmed.data import Augmentation, Case
from jaxmed.learning import Architecture, Views
from jaxmed.learning.inputs import PLAIN, TrunkFeatures, pixels
from jaxmed.models import TRUNKS, Trunk
from jaxmed.models.layers.frozen import Conv
from jaxmed.models.trunks.pretrained import Checkpoint

PIXELS = np.random.default_rng(0).integers(256, size=(21, 32, 32, 3), dtype=np.uint8)
IMAGES = [Case((image,), str(number)) for number, image in enumerate(PIXELS)]
VIEWS = Views(2, Augmentation(rotation=20, flip=True))


class Tiny(nnx.Module):
    def __init__(self, *, rngs):
        self.first, self.second = Conv(3, 4, 3, rngs=rngs), Conv(4, 5, 1, 2, rngs=rngs)

    def __call__(self, x):
        return self.second(nnx.relu(self.first(x)))[:, :8, :4].mean(axis=(1, 2))


@pytest.fixture
def trunk(monkeypatch):
    monkeypatch.setitem(TRUNKS, "tiny", Checkpoint(Tiny, "", ""))
    return Trunk("tiny", rngs=nnx.Rngs(0))


def features(trunk, steps=None):
    return TrunkFeatures(Architecture(name="a", image_size=32, preprocessing=steps or {}), trunk)


def as_accelerator(monkeypatch):
    monkeypatch.setattr(hardware, "on_cpu", lambda: False)
    monkeypatch.setattr(hardware, "free_bytes", lambda: 1 << 30)
    monkeypatch.setattr(pixels, "BATCH_IMAGES", 4)


@pytest.mark.parametrize("steps", [{}, {"min_max": {}}])
def test_an_accelerator_is_sent_each_image_once_as_bytes(steps, trunk, monkeypatch):
    expected, uploads = [*features(trunk, steps).encode(IMAGES, VIEWS)], []
    as_accelerator(monkeypatch)
    batched, put = features(trunk, steps), jax.device_put
    batched.sample()  # This sends the weights.
    monkeypatch.setattr(jax, "device_put", lambda *a: uploads.append(put(*a)) or put(*a))
    np.testing.assert_allclose([*batched.encode(IMAGES, VIEWS)], expected, atol=1e-3)
    devices = jax.local_device_count()
    assert {(one.dtype.name, len(one.devices())) for one in uploads} == {("uint8", devices)}
    assert len(uploads) == math.ceil(len(IMAGES) / (4 * devices))


def test_several_devices_share_each_batch():
    test = f"{__file__}::test_an_accelerator_is_sent_each_image_once_as_bytes[steps0]"
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "3", "JAX_PLATFORMS": "cpu"}
    subprocess.run([sys.executable, "-m", "pytest", "-q", test], env=environment, check=True)


@pytest.mark.parametrize("cores", [2, 64])
def test_decoding_stays_a_few_batches_ahead_whatever_the_cores(cores, trunk, monkeypatch):
    as_accelerator(monkeypatch)
    decoded = []
    monkeypatch.setattr(hardware, "cores", lambda: cores)
    monkeypatch.setattr(pixels, "read_image", lambda image, *_, **__: decoded.append(1) or image)
    rows = features(trunk).encode(IMAGES * 20)
    next(rows)
    time.sleep(0.2)
    assert 2 <= len(decoded) / (4 * jax.local_device_count()) <= 10
    assert len([*rows]) == len(IMAGES) * 20 - 1


def test_a_batch_is_halved_until_it_fits(trunk, monkeypatch):
    as_accelerator(monkeypatch)
    sizes, needed = [], features(trunk)._bytes_needed(2, free=0)
    monkeypatch.setattr(hardware, "free_bytes", lambda: 2.1 * needed)
    list(features(trunk).encode(IMAGES, advance=sizes.append))
    assert max(sizes) == 2 * jax.local_device_count()


def test_the_cache_key_holds_the_precision_the_device_and_the_normalisation(trunk, monkeypatch):
    def missing(trunk):
        return features(trunk).needs({PLAIN: IMAGES[:1]}).disk // (4 * 5)  # Five floats a view.

    first = features(trunk)
    first.read(IMAGES[:1])
    assert missing(trunk) == 0
    with jax.default_matmul_precision("bfloat16"):
        assert missing(trunk) == 1
    monkeypatch.setitem(TRUNKS, "tiny", replace(TRUNKS["tiny"], mean=(0.5, 0.5, 0.5)))
    assert missing(Trunk("tiny", rngs=nnx.Rngs(0))) == 1
    monkeypatch.setattr(hardware, "device_kind", lambda: "Tesla T4")
    assert missing(trunk) == 1
    assert features(trunk).identity == first.identity  # So a job resumes on another card.


def test_a_subclass_never_finds_its_parents_rows_in_the_cache(trunk):
    class Mirrored(TrunkFeatures):
        def load(self, case):
            return super().load(case._replace(images=(case.images[0][:, ::-1],)))

    plain, first = features(trunk), np.arange(1)
    mirrored = Mirrored(plain.architecture, trunk)
    assert not np.allclose(plain.read(IMAGES[:1])[first], mirrored.read(IMAGES[:1])[first])


def test_neither_a_case_without_a_digest_nor_another_setting_gets_stale_rows():
    class Dimmed(pixels.ImagePixels):
        def load(self, case):
            image = super().load(case)
            return image._replace(pixels=image.pixels // self.architecture.fixed["by"])

    def read(cases, by):
        own = Dimmed(Architecture(name="a", image_size=8, fixed={"by": by}))
        return own.read(cases)[np.arange(len(cases))][:, 0, 0, 0, 0].tolist()

    dark, light = (Case((np.full((8, 8), grey, np.uint8),)) for grey in (20, 200))
    assert read([dark, light], by=1) == [20, 200]
    assert [read([light._replace(digest="light")], by) for by in (2, 4)] == [[100], [50]]


def test_a_trunk_is_frozen_once_before_any_thread_starts(trunk, monkeypatch):
    threads = []
    monkeypatch.setattr(
        "jaxmed.learning.inputs.features.freeze",
        lambda trunk: threads.append(threading.current_thread()) or trunk,
    )
    list(features(trunk).encode(IMAGES))
    assert threads == [threading.current_thread()]
