import numpy as np
import pytest
from tiny_members import on_pixels

from jaxmed.data import outer_splits, read_dataset
from jaxmed.data.transforms.scaling import apply_scale, learn_scale
from jaxmed.learning.forecast import count_views
from jaxmed.learning.loading import Loaded, encode_rows
from jaxmed.progress import SILENT


@pytest.mark.parametrize(("dtype", "top", "times"), [(np.uint8, 255, 1), (np.uint16, 3000, 3)])
def test_deep_images_are_counted_once_for_each_fold(dtype, top, times, tmp_path, monkeypatch):
    monkeypatch.setenv("JAXMED_CACHE", str(tmp_path))
    images = np.random.default_rng(0).integers(top, size=(24, 8, 8), dtype=dtype)
    dataset, loaded = read_dataset((images, [0, 1] * 12)), Loaded.of(*on_pixels("quick"))
    first, *others = outer_splits(dataset, 3, 0).values()
    assert count_views(loaded, dataset, [first, *others]) == 24 * times

    scaled = apply_scale(dataset, learn_scale(dataset, [*first.train, *first.validation]))
    encode_rows(loaded.encoder, scaled, np.arange(24), loaded.views, SILENT, "")
    assert count_views(loaded, dataset, [first, *others]) == 24 * (times - 1)
