"""Masks that no usual word marks."""

import numpy as np
import pytest
from PIL import Image
from studies import write_pictures

from jaxmed.data import read_dataset


@pytest.mark.parametrize("other", ["scan{}.png", "scan{}_1stHO.png", "outline{}.png"])
def test_flat_pictures_beside_images_of_their_number_are_masks(other, tmp_path):
    images = [f"{'ab'[n % 2]}/scan{n}.jpg" for n in range(6)]
    others = [f"{'ab'[n % 2]}/{other.format(n)}" for n in range(6)]
    write_pictures(tmp_path, images + others)
    assert len(read_dataset(tmp_path)) == 12
    for n, name in enumerate(others):
        Image.fromarray(np.hypot(*(np.indices((32, 32)) - 10 - n)) < 6).save(tmp_path / name)
    assert {record.name for record in read_dataset(tmp_path).records} == {*images}
