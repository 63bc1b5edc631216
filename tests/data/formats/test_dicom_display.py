"""Each expected picture is worked out from DICOM PS3.3, without pydicom's functions."""

import numpy as np
import pytest
from drawing import PICTURE, item, make_dicom, write_dicom
from pydicom import uid

from jaxmed.data import list_images, read_image

WIDE = PICTURE.astype(np.uint16)
IDENTITY = {"WindowCenter": 128, "WindowWidth": 256}


@pytest.fixture
def show(tmp_path):
    def show(pixels, photometric="MONOCHROME2", **tags):
        return read(write_dicom(tmp_path / "a.dcm", pixels, photometric, **tags), len(pixels))[
            ..., 0
        ]

    return show


def read(file, size=16):
    (record,) = list_images(file).records
    return read_image(record.path, size, stretch=False)


@pytest.mark.parametrize("photometric", ["MONOCHROME1", "MONOCHROME2"])
@pytest.mark.parametrize("window", [{}, {"WindowCenter": 265.5, "WindowWidth": 1531}])
@pytest.mark.parametrize(
    ("fill", "padding"),
    [
        (-32768, [("SS", -32768)]),
        (30000, [("SS", 30000)]),
        (-2000, [("US", 63536)]),
        (-1500, [("SS", -1000), ("SS", -2000)]),
    ],
)
def test_padding_is_black_and_takes_no_greys(fill, padding, window, photometric, tmp_path):
    stored = np.pad(PICTURE.astype(np.int16) * 3, 2, constant_values=fill)
    image = make_dicom(stored, photometric, RescaleSlope=2, RescaleIntercept=-500, **window)
    for name, element in zip(
        ["PixelPaddingValue", "PixelPaddingRangeLimit"], padding, strict=False
    ):
        image.add_new(name, *element)
    image.save_as(tmp_path / "a.dcm", implicit_vr=False, enforce_file_format=True)
    expected = PICTURE if photometric == "MONOCHROME2" else 255 - PICTURE
    np.testing.assert_array_equal(read(tmp_path / "a.dcm", 20)[..., 0], np.pad(expected, 2))


def test_floating_point_pixels_may_be_padded_with_nan(tmp_path):
    image = make_dicom(np.pad(WIDE, 2), BitsAllocated=32, FloatPixelPaddingValue=np.nan)
    del image.PixelData, image.BitsStored, image.HighBit, image.PixelRepresentation
    image.FloatPixelData = np.pad(PICTURE * 2.5, 2, constant_values=np.nan).astype("<f4").tobytes()
    image.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    np.testing.assert_array_equal(read(tmp_path / "a.dcm", 20)[..., 0], np.pad(PICTURE, 2))


@pytest.mark.parametrize(
    ("tags", "is_applied"),
    [
        ({"SOPClassUID": uid.XRayAngiographicImageStorage}, False),
        ({"SOPClassUID": uid.XRayRadiofluoroscopicImageStorage}, False),
        ({"Modality": "XA", "PixelIntensityRelationship": "LOG"}, False),
        ({"Modality": "XA", "PixelIntensityRelationship": "LIN"}, True),
        ({"Modality": "CR", "PixelIntensityRelationship": "LOG"}, True),
    ],
)
def test_the_modality_lut_is_for_display_except_in_fluoroscopy(tags, is_applied, show):
    table = item(LUTDescriptor=[256, 0, 12], LUTData=np.arange(256, dtype="<u2")[::-1].tobytes())
    shown = show(WIDE, ModalityLUTSequence=table, **IDENTITY, **tags)
    np.testing.assert_array_equal(shown, 255 - PICTURE if is_applied else PICTURE)


@pytest.mark.parametrize("entry", ["u1", "<u2"])
def test_a_long_table_of_8_bit_entries_does_not_wrap_around(entry, show):
    table = item(
        LUTDescriptor=[1024, 100, 8], LUTData=(np.arange(1024) // 4).astype(entry).tobytes()
    )
    np.testing.assert_array_equal(show(WIDE * 4 + 100, VOILUTSequence=table), PICTURE)


def test_a_window_one_wide_is_a_threshold(show):
    np.testing.assert_array_equal(show(WIDE, WindowCenter=90, WindowWidth=1), 255 * (WIDE >= 90))


@pytest.mark.parametrize("window", [{}, IDENTITY])
@pytest.mark.parametrize(
    ("photometric", "shape", "is_inverted"),
    [
        ("MONOCHROME2", "IDENTITY", False),
        ("MONOCHROME2", "INVERSE", True),
        ("MONOCHROME1", "INVERSE", True),
        ("MONOCHROME1", "IDENTITY", True),
    ],
)
def test_polarity_is_inverted_at_most_once(photometric, shape, is_inverted, window, show):
    shown = show(WIDE, photometric, PresentationLUTShape=shape, **window)
    np.testing.assert_array_equal(shown, 255 - PICTURE if is_inverted else PICTURE)


@pytest.mark.parametrize("bits", [12, 16])
@pytest.mark.parametrize("picture", [WIDE // 20, WIDE // 3, 255 - WIDE // 20])
@pytest.mark.parametrize("black", [4080, 4095])
def test_a_negative_widened_by_16_keeps_its_greys(black, picture, bits, show):
    shown = show(black - picture * 16, "MONOCHROME1", BitsStored=bits, HighBit=bits - 1)
    np.testing.assert_array_equal(shown, picture)


def test_fewer_than_8_bits_span_black_to_white(show):
    np.testing.assert_array_equal(show(PICTURE // 16, BitsStored=4, HighBit=3), PICTURE // 16 * 17)


@pytest.mark.parametrize("pixels", [PICTURE, WIDE * 3, np.dstack([PICTURE] * 3)])
@pytest.mark.parametrize(
    ("tags", "shape"),
    [
        ({"PixelAspectRatio": [2, 1]}, (32, 16)),
        ({"PixelSpacing": [0.25, 1]}, (8, 32)),
        ({"ImagerPixelSpacing": [0.2, 0.1]}, (32, 16)),
        ({"PixelSpacing": [0, 0]}, (32, 32)),
        ({"PixelAspectRatio": None}, (32, 32)),
        (
            {
                "SharedFunctionalGroupsSequence": item(
                    PixelMeasuresSequence=item(PixelSpacing=[1, 2])
                )
            },
            (16, 32),
        ),
    ],
)
def test_oblong_pixels_are_made_square(tags, shape, pixels, tmp_path):
    file = write_dicom(tmp_path / "a", pixels, "RGB" if pixels.ndim == 3 else "MONOCHROME2", **tags)
    assert read(file, 32).shape[:2] == shape


@pytest.mark.parametrize("is_packed", [True, False])
def test_partial_range_colour_is_converted(is_packed, tmp_path):
    rgb = np.random.default_rng(0).integers(256, size=(16, 8, 3)).repeat(2, axis=1)
    r, g, b = rgb.transpose(2, 0, 1)
    y = 0.2568 * r + 0.5041 * g + 0.0979 * b + 16
    cb = -0.1482 * r - 0.2910 * g + 0.4392 * b + 128
    cr = 0.4392 * r - 0.3678 * g - 0.0714 * b + 128
    samples = np.dstack([y, y, cb, cr])[:, ::2] if is_packed else np.dstack([y, cb, cr])
    tags = {"PhotometricInterpretation": "YBR_PARTIAL_422"}
    tags |= {"PixelData": np.rint(samples).astype(np.uint8).tobytes()}
    file = write_dicom(tmp_path / "a.dcm", rgb.astype(np.uint8), "RGB", **tags)
    np.testing.assert_allclose(read(file), rgb, atol=2)


@pytest.mark.parametrize(("gain", "offset"), [(256, 77), (1, 0)])
def test_a_palettes_colours_do_not_depend_on_which_are_used(gain, offset, show):
    tags = {}
    for colour in ("Red", "Green", "Blue"):
        entries = np.arange(256, dtype="<u2") * gain + offset
        tags[f"{colour}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
        tags[f"{colour}PaletteColorLookupTableData"] = entries.tobytes()
    np.testing.assert_array_equal(show(PICTURE // 4, "PALETTE COLOR", **tags), PICTURE // 4)
