"""The scale that is learnt from images of more than 8 bits, and how it reaches a model."""

import json
import os

import numpy as np
import pytest
import tifffile
from drawing import PICTURE, texture, write_cheng, write_dicom, write_images
from PIL import Image

import jaxmed
from jaxmed import JaxmedError
from jaxmed.data import read_dataset, read_image
from jaxmed.data.images import Scaled
from jaxmed.data.transforms.scale import Scale
from jaxmed.data.transforms.scaling import apply_scale, check_units, learn_scale
from jaxmed.learning import Architecture
from jaxmed.learning.inputs import ImagePixels
from jaxmed.recipes import Member
from jaxmed.training import Stage

WIDE = PICTURE.astype(np.uint16)
CONTAINERS = {
    "png": lambda file, values: Image.fromarray(values).save(file),
    "tif": lambda file, values: tifffile.imwrite(file, values / 7e6),
    "mat": lambda file, values: write_cheng(file, values, 1, file.stem),
    "dcm": lambda file, values: write_dicom(file, values, RescaleSlope=2, RescaleIntercept=-1024),
    "ima": lambda file, values: write_dicom(file, 65535 - values, "MONOCHROME1"),
}


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXMED_CACHE", str(tmp_path / "cache"))


def learn(images):
    return learn_scale(read_dataset((images, [0] * len(images))), range(len(images)))


def show(scale, source):
    return read_image(Scaled(source, scale), 16)[..., 0]


def encode(dataset):
    rows, pixels = np.arange(len(dataset)), ImagePixels(Architecture(name="a", image_size=48))
    return pixels.read(dataset.cases(rows))[rows][:, 0, ..., 0]


@pytest.mark.parametrize("suffix", CONTAINERS)
def test_brightness_survives_in_any_container(suffix, tmp_path):
    files = [tmp_path / f"{number}.{suffix}" for number in range(2)]
    for file, level in zip(files, (700, 2485), strict=True):
        CONTAINERS[suffix](file, WIDE + level)
    dataset = read_dataset((files, [0, 1]), split_by_image=True)
    scale = learn_scale(dataset, [0, 1])
    # Each has half of three quarters of the greys, and an eighth of the remaining quarter.
    share = 3 / 8 + 1 / 32
    expected = [share * PICTURE, 255 - share * (255 - PICTURE)]
    np.testing.assert_allclose([show(scale, r.path) for r in dataset.records], expected, atol=0.51)


def test_scans_of_one_range_share_a_straight_window_that_no_hot_pixel_widens():
    hot = WIDE * 9 + 100
    hot[0, 0] = 65535
    scale = learn([hot, WIDE.T * 9 + 100])
    np.testing.assert_array_equal(show(scale, WIDE // 2 * 9 + 100), PICTURE // 2)


def test_a_value_has_one_grey_in_every_scan_and_a_low_gain_keeps_its_contrast():
    scale = learn([WIDE * gain for gain in (3, 5, 70, 200)])
    faint, strong = show(scale, WIDE * 3), show(scale, WIDE * 6)
    assert faint[PICTURE == 200] == strong[PICTURE == 100]
    assert np.ptp(faint) > 64  # A straight window would leave it 4 greys.


def test_scans_far_apart_keep_both_their_order_and_their_texture():
    scans = [WIDE + level for level in range(300, 60_000, 1500)]
    scale = learn(scans)
    shown = np.array([show(scale, scan) for scan in scans])
    assert (np.diff(shown.mean(axis=(1, 2))) > 0).all()
    assert np.ptp(shown, axis=(1, 2)).min() > 48


@pytest.mark.parametrize("trained", [np.uint8(1), 1 / 255, 1.0, 16.0, 257.0])
@pytest.mark.parametrize("given", [np.uint8(1), 1 / 255, 1.0, 16.0, 257.0])
def test_a_model_of_pictures_takes_them_in_any_container(trained, given):
    scale = learn([PICTURE // 2 * trained, PICTURE // 30 * trained])
    np.testing.assert_array_equal(show(scale, PICTURE // 3 * given), PICTURE // 3)


def test_among_fractions_a_dim_or_overshooting_image_is_not_stretched():
    scale = learn([PICTURE / 300, PICTURE / 9000])
    for image in (PICTURE / 9000, PICTURE / 240):
        np.testing.assert_allclose(show(scale, image), 255 * image.clip(0, 1), atol=0.51)


def test_the_cache_keeps_scales_and_brightnesses_apart():
    scan = texture(0).astype(np.uint16) * 3
    dataset = read_dataset(([scan + 500, scan + 600, texture(1)], [0, 1, 1]))
    assert len({*dataset.digests}) == 3
    for rows in ([0], [1], [0, 1]):
        scale = learn_scale(dataset, rows)
        scaled = apply_scale(dataset, scale)
        expected = [read_image(Scaled(r.path, scale), 48)[..., 0] for r in dataset.records]
        np.testing.assert_array_equal(encode(scaled), expected)
        assert scaled.digests[2] == dataset.digests[2]


def test_a_file_that_changes_during_a_run_is_not_cached_under_its_old_digest(tmp_path):
    write_images(tmp_path, "a/0.bmp", "b/1.bmp")
    file = tmp_path / "b/1.bmp"
    Image.fromarray(texture(71)).save(file)
    dataset, content, before = read_dataset(tmp_path), file.read_bytes(), file.stat()
    Image.fromarray(texture(72)).save(file)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(JaxmedError, match=r"1\.bmp: it has changed"):
        encode(dataset)
    file.write_bytes(content)
    np.testing.assert_array_equal(encode(dataset)[1], texture(71))


def test_nor_is_an_array_whose_brightness_alone_changes():
    scan = texture(73).astype(np.uint16) + 900
    dataset = read_dataset(([scan], [0]))
    scan += 1
    with pytest.raises(JaxmedError, match="it has changed"):
        encode(apply_scale(dataset, learn_scale(dataset, [0])))


@pytest.mark.parametrize("foreign", [WIDE * 200, PICTURE / 255])
def test_other_units_are_pointed_out_and_refused_if_all_are(foreign):
    scale, both = learn([WIDE * 13]), read_dataset(([WIDE * 15, foreign], [0, 1]))
    (warning,) = map(": ".join, check_units(scale, both.records, both.facts).items())
    assert "1 of 2 images seem to be in other units: images[1]" in warning
    with pytest.raises(JaxmedError, match="trained on values from 0 to 3315"):
        check_units(scale, both.records[1:], both.facts[1:])


def test_a_saturated_patch_is_no_sign_of_other_units():
    marked = WIDE * 13
    marked[:3, :3] = 65535
    dataset = read_dataset(([marked], [0]))
    assert not check_units(learn([WIDE * 13]), dataset.records, dataset.facts)


def test_a_model_without_a_scale_says_which_images_it_stretched():
    dataset = read_dataset(([PICTURE, WIDE * 257, WIDE * 13], [0, 1, 1]))
    (warning,) = map(": ".join, check_units(Scale(), dataset.records, dataset.facts).items())
    assert warning.endswith("stretched by its own range: images[2]")


def test_a_run_learns_its_scale_without_the_test_images_and_keeps_it(tmp_path):
    def recipe(budget):
        fixed = {"units": 8, "learning_rate": 0.01}
        member = Member(
            name="a", network="dense-head", image_size=8, fixed=fixed, stages=(Stage(8),)
        )
        return [member]

    def write(folder, levels, seed):
        for number, level in enumerate(levels, seed):
            label = "bright" if level > 2000 else "dim"
            scan = texture(number).astype(np.uint16) + level
            write_dicom(tmp_path / folder / label / f"{number}.dcm", scan, SeriesInstanceUID="1.1")

    write("data/train", [600, 3000] * 12, 0)
    write("data/test", [550, 3100] * 2, 30)
    write("new", [3020, 620], 40)
    fitted = jaxmed.fit(tmp_path / "data", recipe, out=tmp_path / "run")
    assert fitted.metrics["accuracy"] == 1
    knots = json.loads((tmp_path / "run/run.json").read_bytes())["scale"]["knots"]
    assert 600 <= knots[0] < knots[-1] <= 3255

    loaded = jaxmed.load(tmp_path / "run")
    assert loaded.predict(tmp_path / "new").tolist() == ["bright", "dim"]
    alone = loaded.predict_proba(texture(41)[None].astype(np.float32) + 620)
    np.testing.assert_allclose(alone, fitted.predict_proba(tmp_path / "new")[1:], atol=1e-6)
    assert jaxmed.evaluate(tmp_path / "run", tmp_path / "new")["accuracy"] == 1
    with pytest.warns(UserWarning, match=r"other units: images\[1\]") as caught:
        loaded.predict([WIDE * 13, WIDE * 200])
    assert caught[0].filename == __file__
