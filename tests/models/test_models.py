import functools
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats
from flax import nnx
from huggingface_hub import try_to_load_from_cache
from reference.make_trunk_features import FILE, RANDOM, pattern, random_weights
from safetensors.numpy import load_file, save_file

from jaxmed import JaxmedError
from jaxmed.models import DPCNN, LVM, MGWOCNN, TRUNKS, DenseNetBC, UNet, get_weights, load_trunk
from jaxmed.models.kernels import convolution, cpu_convolution
from jaxmed.models.kernels.convolution import convolve
from jaxmed.models.kernels.pooling import max_pool
from jaxmed.models.layers.frozen import freeze
from jaxmed.models.layers.norms import BatchNorm
from jaxmed.models.layers.population import Dropout


@pytest.mark.parametrize("name", TRUNKS)
def test_trunk_features_match_timm(name, tmp_path):
    reference, folder = np.load(FILE), None
    if name in RANDOM:
        (tmp_path / name).mkdir()
        tensors, folder = random_weights(json.loads(str(reference[f"{name} shapes"]))), tmp_path
        save_file(tensors, folder / name / "model.safetensors")
    images, expected = pattern(TRUNKS[name].image_size), reference[name]
    trunk = freeze(load_trunk(name, folder))
    features = jax.jit(lambda trunk, images: trunk(images))(trunk, images)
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
    slope = np.random.default_rng(1).normal(size=expected.shape).astype(np.float32)
    for a, b in zip([actual, *pull_ours(slope)], [expected, *pull_plain(slope)], strict=True):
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


def test_dpcnn_has_the_shapes_and_size_of_its_paper():
    def shapes(x):
        dpcnn = DPCNN((224, 224, 3), 2, rngs=nnx.Rngs(0))
        first = dpcnn.paths[0].layers[0](x)
        return first, [path(x) for path in dpcnn.paths], dpcnn(x), get_weights(dpcnn)

    first, paths, logits, weights = jax.eval_shape(shapes, np.zeros((1, 224, 224, 3), np.float32))
    assert [x.shape[1:] for x in (first, *paths, logits)] == [
        (111, 111, 32),
        *[(54, 54, 64)] * 2,
        (2,),
    ]
    assert weights["head/hidden/kernel"].size == 373_248 * 128
    assert sum(w.size for w in weights.values()) == 47_814_914


def test_batch_norm_matches_flax_on_the_real_rows_and_forgets_its_start():
    batches = np.random.default_rng(0).normal(5, 3, (3, 6, 4, 4, 2)).astype(np.float32)
    ours, plain = BatchNorm(2), nnx.BatchNorm(2, rngs=nnx.Rngs(0))
    for x in batches:
        np.testing.assert_allclose(ours(x, jnp.arange(6) < 4)[:4], plain(x[:4]), atol=1e-5)
    real = batches[:, :4]
    expected = (x - real.mean((0, 1, 2, 3))) / np.sqrt(real.var((1, 2, 3)).mean(0) + 1e-5)
    np.testing.assert_allclose(ours(x), expected, atol=1e-5)


def test_the_mgwo_cnn_starts_he_normal():
    kernel = MGWOCNN((8, 8, 3), 2, filters=16, rngs=nnx.Rngs(0)).blocks[2].kernel[...]
    assert scipy.stats.kstest(kernel.ravel() / (2 / (9 * 32)) ** 0.5, "norm").pvalue > 0.01


def test_a_densenet_bc_of_densenet121_s_plan_has_its_published_size():
    def weights():
        options = {"depths": (6, 12, 24, 16), "growth": 32, "rngs": nnx.Rngs(0)}
        return nnx.state(DenseNetBC((56, 56, 3), 1000, **options), nnx.Param)

    size = sum(w.size for w in jax.tree.leaves(jax.eval_shape(weights)))
    assert size == 7_978_856 - (7 * 7 - 3 * 3) * 3 * 64 - 2 * 64  # A smaller stem, without a norm.


def test_a_unet_that_drops_every_skip_reads_only_its_deepest_maps():
    @jax.jit
    def outputs(x, keys):
        unet = UNet(x.shape[1:], features=8, noise=0.0, dropout=1.0, rngs=nnx.Rngs(0))
        unet.encoder.convs[2].kernel[...] *= 0
        return unet(x, keys), unet(x)

    x = np.random.default_rng(0).normal(size=(2, 11, 9, 3)).astype(np.float32)
    dropped, whole = outputs(x, jax.random.split(jax.random.key(0)))
    assert dropped.shape == x.shape
    assert not dropped.any()
    assert whole.any()
