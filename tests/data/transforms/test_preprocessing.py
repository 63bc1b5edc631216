import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import ndimage

from jaxmed import JaxmedError
from jaxmed.data import Case
from jaxmed.data.transforms.preprocessing import (
    STEPS,
    denoise,
    gaussian_filter,
    min_max,
    pad_to_square,
    preprocess,
    remove_mean,
    stretch_contrast,
)
from jaxmed.learning import Architecture
from jaxmed.learning.inputs import ImagePixels

IMAGE = np.random.default_rng(0).uniform(0.3, 0.6, (20, 15, 3)).astype(np.float32)


def test_scaling_and_centring():
    image = jnp.asarray(IMAGE)
    np.testing.assert_allclose(min_max(image), (IMAGE - IMAGE.min()) / np.ptp(IMAGE), atol=1e-6)
    assert abs(remove_mean(image).mean()) < 1e-6


@pytest.mark.parametrize("sigma", [0.3, 1.0, 2.0])
def test_the_gaussian_filter_matches_scipy(sigma):
    expected = ndimage.gaussian_filter(IMAGE, sigma, radius=int(np.ceil(3 * sigma)), axes=(0, 1))
    np.testing.assert_allclose(
        jax.jit(gaussian_filter, static_argnums=1)(IMAGE, sigma), expected, atol=1e-6
    )


def test_the_contrast_stretch_is_one_curve_for_all_channels():
    expected = np.interp(IMAGE, [0, *np.percentile(IMAGE, [2, 98]), 1], [0, 0.02, 0.98, 1])
    np.testing.assert_allclose(jax.jit(stretch_contrast)(IMAGE), expected, atol=1e-5)


@pytest.mark.parametrize("level", [0.0, 0.4, 1.0])
def test_a_constant_image_survives_every_step(level):
    image = jnp.full((8, 8, 3), level)
    outputs = jax.jit(lambda: {name: step(image) for name, step in STEPS.items()})()
    for name, output in outputs.items():
        np.testing.assert_allclose(
            output, 0 if name in ("min_max", "remove_mean") else level, atol=1e-6
        )


def test_padding_centres_the_image_on_the_host_and_on_the_device():
    for padded in (pad_to_square(IMAGE), jax.jit(pad_to_square)(IMAGE)):
        np.testing.assert_array_equal(padded, np.pad(IMAGE, [(0, 0), (2, 3), (0, 0)]))


def test_an_input_that_pads_keeps_the_aspect_ratio():
    steps = {"pad_to_square": {}, "remove_mean": {}}
    pixels = ImagePixels(Architecture(name="a", image_size=32, preprocessing=steps))
    ((image,),) = pixels.encode([Case((np.full((50, 100), 255, np.uint8),))])
    assert image[:, 0, 0].tolist() == [-0.5] * 8 + [0.5] * 16 + [-0.5] * 8


def test_the_denoiser_gains_5_db_on_a_noisy_phantom_and_spares_a_clean_one():
    y, x = np.ogrid[-1:1:128j, -1:1:128j]
    head, lesion = np.hypot(x / 0.8, y / 0.9), np.hypot(x - 0.2, y + 0.3)
    clean = 0.9 * (head < 1) - (0.5 + 0.1 * x) * (head < 0.9) + 0.3 * (lesion < 0.2)
    noisy = clean + np.random.default_rng(0).normal(0, 0.05, clean.shape)
    outputs = jax.jit(denoise)(np.stack([noisy, clean], axis=-1).astype(np.float32))
    before, after, spared = (
        -10 * np.log10(np.mean((a - clean) ** 2)) for a in (noisy, *outputs.T.mT)
    )
    assert after - before > 5
    assert spared > 45


def test_an_unknown_step_is_named():
    with pytest.raises(JaxmedError, match="unknown preprocessing step 'sharpen'"):
        preprocess(jnp.asarray(IMAGE), {"sharpen": {}})
