import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats
from flax import nnx

from jaxmed.models import DPCNN, LVM, MGWOCNN, DenseNetBC, UNet, get_weights


@pytest.mark.parametrize("activation", ["relu", "leaky_relu", "elu"])
def test_lvm_equals_the_textbook_order_of_its_layers(activation):
    lvm = LVM((16, 16, 3), 4, units=9, activation=activation, rngs=nnx.Rngs(0))
    rng, function = np.random.default_rng(0), getattr(jax.nn, activation)
    x = images = jnp.asarray(rng.normal(size=(2, 16, 16, 3)), jnp.float32)
    for block in lvm.blocks:
        block.bias.set_value(jnp.asarray(rng.normal(size=block.bias.shape), jnp.float32))
        x = jax.lax.conv_general_dilated(
            x, block.kernel[...], (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
        )
        x = nnx.max_pool(function(x + block.bias[...]), (2, 2), strides=(2, 2))
    hidden = function(x.reshape(2, -1) @ lvm.head.hidden.kernel[...].reshape(-1, 9))
    np.testing.assert_allclose(lvm(images), hidden @ lvm.head.output.kernel[...], atol=1e-5)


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
