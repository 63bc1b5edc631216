import os

import numpy as np
import psutil
import pytest
from drawing import texture, write_images
from PIL import Image

from jaxmed.data import Augmentation, Case, read_dataset
from jaxmed.learning import Architecture, Views
from jaxmed.learning.inputs import PLAIN, ImagePixels, TrunkFeatures
from jaxmed.models import load_trunk
from jaxmed.storage import cache


@pytest.fixture
def fetch(tmp_path, monkeypatch):
    """Fetch one row for each number, and report which had to be computed."""
    monkeypatch.setenv("JAXMED_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "SHARD_ROWS", 2)

    def fetch(numbers, settings="settings"):
        computed = []

        def compute(missing):
            computed.extend(numbers[position] for position in missing)
            return [np.full(100, number) for number in computed]

        rows = cache.fetch(settings, [*map(str, numbers)], compute)
        assert rows[np.arange(len(numbers))][:, -1].tolist() == numbers
        return computed

    return fetch


def test_each_row_is_computed_once_for_its_settings(fetch):
    assert fetch([1, 2, 3, 1]) == [1, 2, 3]
    assert fetch([3, 4, 1]) == [4]
    assert fetch([1], "other settings") == [1]


def test_a_damaged_shard_is_computed_again(fetch, tmp_path):
    fetch([1, 2])
    (shard,) = tmp_path.rglob("*.npy")
    shard.write_bytes(shard.read_bytes()[:-8])
    assert fetch([1, 2]) == [1, 2]
    assert fetch([1, 2]) == []


def test_a_changed_file_is_noticed_though_its_size_and_time_are_the_same(tmp_path):
    write_images(tmp_path, "a/0.bmp", "b/1.bmp")
    pixels, file = ImagePixels(Architecture(name="a", image_size=48)), tmp_path / "b/1.bmp"

    def run():
        cases = read_dataset(tmp_path).cases(range(2))
        missing = pixels.needs({PLAIN: cases}).disk // (48 * 48 * 3)
        return missing, pixels.read(cases)[np.arange(2)][1, 0, ..., 0]

    assert [run()[0], run()[0]] == [2, 0]
    before = file.stat()
    Image.fromarray(texture(9)).save(file)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    np.testing.assert_equal(run(), (1, texture(9)))


def test_views_depend_on_the_image_alone_and_the_cache_on_the_weights():
    images = list(np.random.default_rng(0).integers(256, size=(3, 40, 40), dtype=np.uint8))
    trunk, views = load_trunk("mobilenetv2"), Views(2, Augmentation(zoom=0.3))

    cases = [Case((image,), digest) for image, digest in zip(images, "abc", strict=True)]

    def anew():
        return TrunkFeatures(Architecture(name="a", image_size=32), trunk)

    def cached():
        return anew().read(cases, views)[np.arange(3)]

    features = cached()
    np.testing.assert_array_equal(features[2], next(anew().encode(cases[2:], views)))
    np.testing.assert_array_equal(features[2, :1], next(anew().encode(cases[2:])))
    assert len(np.unique(features[2], axis=0)) == 3
    trunk.body.bn2.bias[...] += 1
    assert not np.allclose(cached(), features)


def test_readers_of_a_shard_hold_one_file_open_between_them(fetch):
    fetch([1, 2])
    before = psutil.Process().num_fds()
    readers = [cache.fetch("settings", ["1", "2"], list) for _ in range(20)]
    assert psutil.Process().num_fds() - before <= 1 < len(readers)


def test_a_flipped_bit_is_noticed(fetch, tmp_path):
    fetch([1, 2])
    (shard,) = tmp_path.rglob("*.npy")
    shard.write_bytes(shard.read_bytes()[:-8] + b"\x03" + bytes(7))
    assert fetch([1, 2]) == [1, 2]
    assert len([*tmp_path.rglob("*.npy")]) == 1


def test_the_cap_removes_what_was_used_longest_ago(fetch, tmp_path, monkeypatch):
    monkeypatch.setenv("JAXMED_CACHE_GB", "4e-6")  # Two shards.
    with cache.capped():
        for numbers in ([1, 2], [3, 4], [5, 6]):
            fetch(numbers)
        for keys in tmp_path.rglob("*.keys"):
            os.utime(keys, (0, int(keys.read_text()[0])))
        fetch([1])
    assert fetch([1, 2, 3, 4, 5, 6]) == [3, 4]
    assert {shelf.stat().st_mode & 0o777 for shelf in tmp_path.glob("arrays/*")} == {0o700}
