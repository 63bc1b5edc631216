import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from huggingface_hub import try_to_load_from_cache
from reference.make_trunk_features import FILE, pattern
from safetensors.numpy import load_file, save_file

from jaxmed import JaxmedError
from jaxmed.models import LVM, TRUNKS, load_trunk
from jaxmed.models.convolution import convolve, max_pool
from jaxmed.models.layers import Dropout


@pytest.mark.parametrize("name", TRUNKS)
def test_trunk_features_match_timm(name):
    features = jax.jit(lambda trunk, images: trunk(images))(load_trunk(name), pattern())
    expected = np.load(FILE)[name]
    assert np.abs(features - expected).max() < 1e-4 * np.abs(expected).max()
    assert np.linalg.norm(features - expected) < 1e-4 * np.linalg.norm(expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda tensors: tensors.pop("bn1.bias"), "missing bn1.bias"),
        (lambda tensors: tensors.update(extra=np.ones(1)), "surplus extra"),
        (lambda tensors: tensors.update({"bn1.bias": np.ones(1)}), "misshapen bn1.bias"),
    ],
)
def test_weights_load_strictly(change, message, tmp_path):
    load_trunk("mobilenetv2")
    tensors = load_file(
        try_to_load_from_cache(TRUNKS["mobilenetv2"].repository, "model.safetensors")
    )
    change(tensors)
    (tmp_path / "mobilenetv2").mkdir()
    save_file(tensors, tmp_path / "mobilenetv2" / "model.safetensors")
    with pytest.raises(JaxmedError, match=message):
        load_trunk("mobilenetv2", tmp_path)


def plain_convolve(x, kernel):
    order = ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=order)


def plain_pool(x):
    return nnx.max_pool(x, (2, 2), strides=(2, 2))


def assert_same_value_and_gradients(ours, plain, *inputs):
    (actual, pull_ours), (expected, pull_plain) = jax.vjp(ours, *inputs), jax.vjp(plain, *inputs)
    slope = np.random.default_rng(1).normal(size=expected.shape).astype(np.float32)
    for a, b in zip([actual, *pull_ours(slope)], [expected, *pull_plain(slope)], strict=True):
        np.testing.assert_allclose(a, b, atol=1e-4)


@pytest.mark.parametrize("size", [3, 5])
def test_convolution_matches_jax(size):
    rng = np.random.default_rng(0)
    x, kernel = (rng.normal(size=s).astype(np.float32) for s in [(2, 7, 6, 3), (size, size, 3, 4)])
    assert_same_value_and_gradients(convolve, plain_convolve, x, kernel)


def test_pooling_matches_jax_at_ties_and_odd_sizes():
    x = np.random.default_rng(0).integers(3, size=(2, 7, 6, 3)).astype(np.float32)
    assert_same_value_and_gradients(max_pool, plain_pool, x)


@pytest.mark.parametrize("activation", ["relu", "leaky_relu", "elu"])
def test_lvm_equals_the_textbook_order_of_its_layers(activation):
    lvm = LVM((16, 16, 3), 4, units=9, activation=activation, rngs=nnx.Rngs(0))
    rng, function = np.random.default_rng(0), getattr(jax.nn, activation)
    x = images = rng.normal(size=(2, 16, 16, 3)).astype(np.float32)
    for block in lvm.blocks:
        block.bias.set_value(jnp.asarray(rng.normal(size=block.bias.shape), jnp.float32))
        x = plain_pool(function(plain_convolve(x, block.kernel[...]) + block.bias[...]))
    hidden = function(x.reshape(2, -1) @ lvm.head.hidden.kernel[...].reshape(-1, 9))
    np.testing.assert_allclose(lvm(images), hidden @ lvm.head.output.kernel[...], atol=1e-5)


def test_dropout_takes_a_traced_rate_and_keeps_the_mean():
    keys = jax.random.split(jax.random.key(0), 100)
    dropped = jax.vmap(lambda rate: Dropout(rate)(jnp.ones((100, 500)), keys))(
        jnp.array([0.1, 0.5])
    )
    np.testing.assert_allclose((dropped == 0).mean(axis=(1, 2)), [0.1, 0.5], atol=0.01)
    np.testing.assert_allclose(dropped.mean(axis=(1, 2)), 1, atol=0.02)
