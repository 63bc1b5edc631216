import re

import imagecodecs
import numpy as np
import pytest
import tifffile
from drawing import PICTURE, texture, write_cheng, write_dicom
from PIL import Image

from jaxmed import JaxmedError
from jaxmed.data import list_images, read_dataset, read_image

DIM = PICTURE // 2 + 20  # Stretching it would show.
GREY, WIDE = Image.fromarray(DIM), DIM.astype(np.uint16)


def read(file):
    (record,) = list_images(file).records
    return read_image(record.path, 16)


def saved(pixels):
    return Image.fromarray(pixels).save


CONTAINERS = {
    "grey.bmp": GREY.save,
    "lossless.webp": lambda file: GREY.save(file, lossless=True),
    "palette.png": GREY.convert("P").save,
    "alpha.png": GREY.convert("RGBA").save,
    "grey-alpha.png": GREY.convert("LA").save,
    "cmyk.tif": GREY.convert("CMYK").save,
    "8-in-16.png": saved(WIDE),
    "12-bit.png": saved(WIDE * 16),
    "16-bit.tif": saved(WIDE * 257),
    "float.tif": saved(DIM.astype(np.float32) / 255),
    "double.tif": lambda file: tifffile.imwrite(file, DIM / 255),
    "12-bit-colour.png": lambda file: imagecodecs.imwrite(file, np.dstack([WIDE * 16] * 3)),
    "12-bit-colour.tif": lambda file: tifffile.imwrite(file, np.dstack([WIDE * 16] * 3)),
    "negative.tif": lambda f: tifffile.imwrite(f, (255 - WIDE) * 257, photometric="miniswhite"),
    "planes.tif": lambda f: tifffile.imwrite(f, np.stack([DIM / 255] * 3), photometric="rgb"),
    "8-bit.dcm": lambda file: write_dicom(file, DIM),
    "IM0001": lambda file: write_dicom(file, WIDE * 257),
    "negative.dcm": lambda file: write_dicom(file, 255 - DIM, "MONOCHROME1"),
    "colour.dcm": lambda file: write_dicom(file, np.dstack([DIM] * 3), "RGB"),
    "grey.gif": GREY.save,
    "grey.pgm": GREY.save,
    "16-bit.pgm": saved(WIDE * 257),
    "colour.ppm": GREY.convert("RGB").save,
    "1.mat": lambda file: write_cheng(file, DIM, 1, "1"),
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_picture_reads_the_same_from_any_container(name, tmp_path):
    CONTAINERS[name](tmp_path / name)
    np.testing.assert_array_equal(read(tmp_path / name), np.dstack([DIM] * 3))


@pytest.mark.parametrize(
    ("step", "start"), [(np.uint16(13), 700), (np.int16(9), -1024), (1e-5, 0), (0.0041, 0)]
)
def test_deep_images_keep_their_contrast(step, start):
    np.testing.assert_array_equal(read_image(PICTURE * step + start, 16)[..., 0], PICTURE)


@pytest.mark.parametrize("step", [1 / 255, 1, 16, 256, 257])
def test_a_very_dim_picture_stays_dim_in_any_container(step):
    dim = PICTURE.astype(int) // 20
    np.testing.assert_array_equal(read_image(dim * step, 16)[..., 0], dim)


@pytest.mark.parametrize("spot", [np.s_[3, 4], np.s_[0, 0], np.s_[:, 7], np.s_[5::9, 2::11]])
@pytest.mark.parametrize(("fault", "grey"), [(65535, 255), (0, 0)])
def test_hot_and_dead_pixels_leave_the_contrast_alone(spot, fault, grey):
    expected = texture(0)
    expected[20, 20:22] = 0, 255
    scan = expected.astype(np.uint16) * 3 + 9000
    scan[spot], expected[spot] = fault, grey
    np.testing.assert_array_equal(read_image(scan, 48)[..., 0], expected)


def test_the_tails_of_noise_are_no_hot_pixels():
    noise = np.random.default_rng(0).normal(size=(20, 20, 3))
    np.testing.assert_allclose(
        read_image(noise, 20), 255 * (noise - noise.min()) / np.ptp(noise), atol=0.51
    )


def test_a_mask_of_128_is_no_widened_picture():
    mask = 128 * (PICTURE > 99)
    np.testing.assert_array_equal(read_image(mask, 16)[..., 0], mask)


def test_a_nearly_black_image_is_no_blank_slice():
    black = np.zeros((256, 256), np.uint8)
    speck = black.copy()
    speck[100, 100] = 9
    dataset = read_dataset(([black, speck, 255 - speck, 255 - black], [0, 0, 1, 1]))
    assert [record.name for record in dataset.records] == ["images[1]", "images[2]"]


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("scans.ZIP", b"PK", "an archive: unpack it"),
        ("scans.tar.gz", b"", "an archive: unpack it"),
        ("photo.heic", b"", "a HEIC image.*convert it to PNG"),
        ("photo", b"\0\0\0\x18ftypheic", "a HEIC image"),
        ("head.nii.gz", b"", "a NIfTI volume"),
        ("0001", b"\x89PNG", "add .png to its name"),
    ],
)
def test_a_format_that_is_not_read_is_named(name, content, advice, tmp_path):
    (tmp_path / name).write_bytes(content)
    GREY.save(tmp_path / "beside.png")
    (skipped,), (refused,) = list_images(tmp_path).skipped, list_images(tmp_path / name).unreadable
    assert skipped.reason == refused.reason
    assert re.search(advice, refused.reason)


def test_transparency_is_laid_over_black():
    pixels = np.dstack([np.full_like(PICTURE, 255)] * 3 + [PICTURE])
    for source in (pixels, pixels / 255):
        np.testing.assert_array_equal(read_image(source, 16)[..., 1], PICTURE)


def test_grey_is_resized_as_its_colour_copy_is():
    grey = texture(0)[:24]
    small = read_image(grey, 20, stretch=False)
    assert small.shape == (10, 20, 3)
    np.testing.assert_array_equal(small, read_image(np.dstack([grey] * 3), 20, stretch=False))


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda file: Image.new("1", (9000, 8000)).save(file), "more than 64,000,000 pixels"),
        (lambda file: GREY.save(file, save_all=True, append_images=[GREY]), "a stack"),
        (saved(np.full((4, 4), np.nan, np.float32)), "not finite"),
        (lambda file: file.write_text("text"), "not a BMP/JPEG"),
        (lambda file: file.write_bytes(b"\0\0\0\x18ftypheic"), "a HEIC image"),
        (
            lambda file: GREY.save(file, "GIF", save_all=True, append_images=[GREY.rotate(90)]),
            "an animation",
        ),
    ],
)
def test_a_refusal_names_the_file_and_the_cause(write, message, tmp_path):
    write(tmp_path / "bad.tif")
    with pytest.raises(JaxmedError, match=f"bad.tif.*{message}"):
        read(tmp_path / "bad.tif")


def test_exif_orientation_is_applied(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(PICTURE)).save(tmp_path / "turned.png", exif=exif)
    np.testing.assert_array_equal(read_image(tmp_path / "turned.png", 16)[..., 0], PICTURE)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_deep_image_is_turned_as_pillow_turns_a_picture(orientation, tmp_path):
    tags = [(0x0112, "H", 1, orientation)]
    tifffile.imwrite(tmp_path / "8.tif", DIM, extratags=tags)
    tifffile.imwrite(tmp_path / "16.tif", WIDE * 257, extratags=tags)
    np.testing.assert_array_equal(read(tmp_path / "16.tif"), read(tmp_path / "8.tif"))
