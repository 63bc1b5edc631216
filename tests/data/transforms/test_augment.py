import jax
import numpy as np
import pytest
from drawing import PICTURE
from scipy import ndimage

from jaxmed import draws
from jaxmed.data import Augmentation

IMAGE = np.random.default_rng(0).uniform(0.3, 0.6, (20, 15, 3)).astype(np.float32)


def views(augmentation, image):
    keys = jax.random.split(jax.random.key(0), 40)
    return np.asarray(jax.jit(jax.vmap(augmentation, (None, 0)))(image, keys))


@pytest.mark.parametrize(
    ("augmentation", "other"),
    [
        (Augmentation(flip=True), np.fliplr),
        (Augmentation(flip_vertically=True), np.flipud),
        (Augmentation(rotation=(0, 90)), lambda image: np.rot90(image, -1)),
    ],
)
def test_an_augmentation_with_two_outcomes_gives_both(augmentation, other):
    image = IMAGE[:15]
    errors = np.array(
        [abs(views(augmentation, image) - one).max((1, 2, 3)) for one in (image, other(image))]
    )
    assert errors.min(axis=0).max() < 1e-5
    assert 10 < errors.argmin(axis=0).sum() < 30


def test_turns_and_shifts_fill_their_range_and_stay_in_it():
    ramp = np.indices((21, 21), np.float32).transpose(1, 2, 0) - 10
    turned = views(Augmentation(rotation=20), ramp)[:, 10, 15]
    assert 15 < abs(np.degrees(np.arctan2(*turned.T))).max() <= 20
    assert 1.8 < abs(views(Augmentation(shift=0.1), ramp)[:, 10, 10]).max() <= 2.1


@pytest.mark.parametrize("seed", range(4))
def test_augmentation_matches_scipy(seed):
    key, image = jax.random.key(seed), PICTURE[:, :12].astype(np.float32)
    shear, zoom_y, zoom_x, side = 2 * np.asarray(draws.uniform(key, (4,))) - 1
    matrix = np.array([[1 + 0.3 * zoom_y, 0], [0.2 * shear, np.sign(side) * (1 + 0.3 * zoom_x)]])
    centre = np.array([7.5, 5.5])
    expected = ndimage.affine_transform(
        image, matrix, centre - matrix @ centre, order=1, mode="nearest"
    )
    actual = Augmentation(shear=0.2, zoom=0.3, flip=True)(jax.numpy.asarray(image)[..., None], key)
    np.testing.assert_allclose(actual[..., 0], expected, atol=1e-2)
