import io

import numpy as np
import pytest
from drawing import texture
from PIL import Image

from jaxmed.data import read_dataset
from jaxmed.data.audit import duplicates
from jaxmed.data.phantoms import draw_patient


def as_jpeg(image):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=75)
    return Image.open(file).copy()


CHANGES = [
    Image.Image.copy,
    as_jpeg,
    lambda image: image.resize((200, 150)),
    lambda image: as_jpeg(image.resize((48, 48)).transpose(Image.Transpose.FLIP_LEFT_RIGHT)),
    lambda image: image.transpose(Image.Transpose.FLIP_TOP_BOTTOM),
    lambda image: image.transpose(Image.Transpose.ROTATE_90),
]


def find(images, labels=None):
    return read_dataset(images, labels=labels or [0] * len(images))


@pytest.mark.parametrize("count", [6, 100, 600])  # All pairs, one leaf, and a forest.
def test_changed_copies_are_found_and_nothing_else(count):
    images = [Image.fromarray(texture(seed, 64)) for seed in range(count)]
    images += [change(image) for change, image in zip(CHANGES, images, strict=False)]
    assert find(images).duplicates == [[i, count + i] for i in range(len(CHANGES))]


def test_a_crowd_of_copies_is_one_set():
    images = [Image.fromarray(texture(seed, 64)) for seed in range(100)]
    versions = [change(images[-1]) for change in CHANGES[1:4]]
    images += [version.transpose(way) for version in versions for way in Image.Transpose]
    assert find(images).duplicates == [list(range(99, len(images)))]


def test_images_that_share_only_their_outline_are_not_copies():
    rngs = [np.random.default_rng(patient) for patient in range(20)]
    heads = [image for rng in rngs for image in draw_patient("healthy", 2, rng)]
    radius = np.hypot(*np.ogrid[-128:128, -128:128])
    disc = 60 + 120 * (radius < 70)
    discs = [np.uint8(disc + rng.normal(0, 6, disc.shape)) for rng in rngs]
    ends = [
        np.tile(texture(seed), (6, 6))[:256, :256] * (radius < (8, 20, 30)[seed % 3])
        for seed in range(30)
    ]
    ends.append(as_jpeg(Image.fromarray(ends[-1].T)))
    flat = [np.full((8, 8), level, np.uint8) for level in (0, 9, 200)]
    assert find(heads + discs + ends + flat).duplicates == [[89, 90]]


def test_copies_with_different_labels_are_conflicts():
    one, other = texture(0), texture(1)
    assert find([one, other, one.T, other[::-1]], ["a", "a", "A", "b"]).conflicts == [[1, 3]]


def test_the_pairs_compared_grow_with_the_images_not_with_their_square():
    spectra = np.random.default_rng(0).normal(size=(3000, 2)).astype(np.float32)  # All are near.
    assert 3000 / 2 <= len(duplicates._neighbours(spectra)) < 10 * 3000


def test_blank_slices_do_not_chain_their_patients():
    images = [image for seed in range(3) for image in (texture(seed), np.zeros((9, 9)))]
    dataset = read_dataset((images, ["a"] * 6, [1, 1, 2, 2, 3, 3]))
    assert (dataset.groups.tolist(), len(dataset.skipped)) == ([0, 1, 2], 3)
