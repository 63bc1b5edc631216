import functools

import jax
import numpy as np
import pytest
from flax import nnx

from jaxmed.models.kernels import convolution, cpu_convolution
from jaxmed.models.kernels.convolution import convolve
from jaxmed.models.kernels.pooling import max_pool


def plain_convolve(x, kernel, stride=1, padded=True):
    margins = [(padded * (size // 2),) * 2 for size in kernel.shape[:2]]
    order = ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(x, kernel, (stride,) * 2, margins, dimension_numbers=order)


def plain_pool(x):
    return nnx.max_pool(x, (2, 2), strides=(2, 2))


def assert_same_value_and_gradients(ours, plain, *inputs):
    (actual, pull_ours), (expected, pull_plain) = (
        jax.vjp(jax.jit(function), *inputs) for function in (ours, plain)
    )
    cotangent = np.random.default_rng(1).normal(size=expected.shape).astype(np.float32)
    for a, b in zip(
        [actual, *pull_ours(cotangent)], [expected, *pull_plain(cotangent)], strict=True
    ):
        np.testing.assert_allclose(a, b, atol=1e-4)


@pytest.mark.parametrize(
    ("window", "stride", "padded"),
    [
        ((3, 3), 1, True),
        ((5, 5), 2, True),
        ((3, 3), 2, False),
        ((1, 7), 1, True),
        ((4, 4), 4, False),
    ],
)
@pytest.mark.parametrize("form", [None, "products"])
def test_convolution_matches_jax(window, stride, padded, form):
    rng = np.random.default_rng(0)
    x, kernel = (rng.normal(size=s).astype(np.float32) for s in [(1, 21, 18, 5), (*window, 5, 2)])
    both = (functools.partial(f, stride=stride, padded=padded) for f in (convolve, plain_convolve))
    with convolution.form(form):
        assert_same_value_and_gradients(*both, x, kernel)


@pytest.mark.parametrize("padded", [True, False])
def test_winograd_matches_jax_on_ragged_tiles(padded, monkeypatch):
    monkeypatch.setattr(cpu_convolution, "WINOGRAD_PRODUCTS", 0)
    rng = np.random.default_rng(0)
    x, kernel = (rng.normal(0, 0.1, s).astype("f") for s in [(2, 27, 21, 24), (3, 3, 24, 25)])
    both = [functools.partial(f, padded=padded) for f in (convolve, plain_convolve)]
    assert "conv_general_dilated" not in str(jax.make_jaxpr(both[0])(x, kernel))
    assert_same_value_and_gradients(*both, x, kernel)


def test_pooling_matches_jax_at_ties_and_odd_sizes():
    x = np.random.default_rng(0).integers(3, size=(2, 7, 6, 3)).astype(np.float32)
    assert_same_value_and_gradients(max_pool, plain_pool, x)
