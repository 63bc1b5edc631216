import io
from unittest.mock import Mock

import gdcm
import imagecodecs
import numpy as np
import pytest
from drawing import PICTURE, item, make_dicom, texture, write_dicom
from PIL import Image
from pydicom import filereader, uid
from pydicom.encaps import encapsulate

from jaxmed import JaxmedError
from jaxmed.data import by_reason, list_images, read_dataset, read_image

WIDE = PICTURE.astype(np.uint16)
FRAMES = np.stack([PICTURE, PICTURE.T, PICTURE[::-1]])


def read(*paths):
    return np.stack([read_image(r.path, 16) for r in list_images(*paths).records])


@pytest.mark.parametrize("photometric", ["MONOCHROME1", "MONOCHROME2"])
def test_the_first_window_applies_after_the_rescale(photometric, tmp_path):
    tags = {"RescaleSlope": 2, "RescaleIntercept": -1000}
    tags |= {"WindowCenter": [40, 500], "WindowWidth": [400, 2000]}
    file = write_dicom(tmp_path / "ct", WIDE * 3 + 100, photometric, **tags)
    expected = np.interp(6.0 * PICTURE - 800, [-160, 239], [0, 255])
    expected = expected if photometric == "MONOCHROME2" else 255 - expected
    np.testing.assert_allclose(read(file)[0, ..., 0], expected, atol=0.51)


def test_a_lookup_table_stands_in_for_a_window(tmp_path):
    table = item(LUTDescriptor=[256, 0, 16], LUTData=(WIDE.ravel() * 257).tobytes())
    file = write_dicom(tmp_path / "lut.dcm", WIDE, VOILUTSequence=table)
    np.testing.assert_array_equal(read(file)[0, ..., 0], PICTURE.ravel()[PICTURE])


def test_a_slice_without_a_window_reads_the_same_away_from_its_series(tmp_path):
    for name, gain in [("series/a", 3), ("series/b", 9), ("away/a", 3)]:
        write_dicom(tmp_path / name, WIDE * gain, SeriesInstanceUID="1.1")
    np.testing.assert_array_equal(read(tmp_path / "series")[0], read(tmp_path / "away")[0])


def test_each_frame_is_an_image_with_its_own_settings(tmp_path):
    rescales = [item(RescaleSlope=1, RescaleIntercept=-start) for start in (0, 1000)]
    file = write_dicom(
        tmp_path / "enhanced.dcm",
        np.stack([WIDE, WIDE.T + 1000]),
        SharedFunctionalGroupsSequence=item(
            FrameVOILUTSequence=item(WindowCenter=128, WindowWidth=256)
        ),
        PerFrameFunctionalGroupsSequence=[
            item(PixelValueTransformationSequence=rescale)[0] for rescale in rescales
        ],
    )
    assert [str(record.path) for record in list_images(file).records] == [f"{file}#1", f"{file}#2"]
    np.testing.assert_array_equal(read(file)[..., 0], [PICTURE, PICTURE.T])


@pytest.mark.parametrize(
    "syntax", ["RLELossless", "JPEGLosslessProcess14_1", "JPEGLSLossless", "JPEG2000Lossless"]
)
@pytest.mark.parametrize(
    ("pixels", "photometric"),
    [
        (texture(0).astype(np.int16) * 13 - 1000, "MONOCHROME2"),
        (np.dstack([texture(seed) for seed in range(3)]), "RGB"),
    ],
)
def test_compressed_files_read_as_plain_ones(syntax, pixels, photometric, tmp_path):
    plain = write_dicom(tmp_path / "plain.dcm", pixels, photometric)
    reader, change, writer = (
        gdcm.ImageReader(),
        gdcm.ImageChangeTransferSyntax(),
        gdcm.ImageWriter(),
    )
    reader.SetFileName(str(plain))
    assert reader.Read()
    change.SetTransferSyntax(gdcm.TransferSyntax(getattr(gdcm.TransferSyntax, syntax)))
    change.SetInput(reader.GetImage())
    assert change.Change()
    writer.SetFileName(str(tmp_path / "packed.dcm"))
    writer.SetFile(reader.GetFile())
    writer.SetImage(change.GetOutput())
    assert writer.Write()
    np.testing.assert_array_equal(read(tmp_path / "packed.dcm"), read(plain))


def test_colour_in_jpeg_reads_as_the_jpeg_does(tmp_path):
    colours, jpeg = np.dstack([texture(seed) for seed in range(3)]), io.BytesIO()
    Image.fromarray(colours).save(jpeg, "JPEG", subsampling="4:2:2")
    image = make_dicom(colours, "RGB")
    image.PixelData, image.PhotometricInterpretation = (
        encapsulate([jpeg.getvalue()]),
        "YBR_FULL_422",
    )
    image.file_meta.TransferSyntaxUID = uid.JPEGBaseline8Bit
    image.save_as(tmp_path / "photo.dcm", enforce_file_format=True)
    expected = read_image(Image.open(jpeg), 16).astype(int)
    np.testing.assert_allclose(read(tmp_path / "photo.dcm")[0], expected, atol=2)


def test_12_bit_jpeg_is_read_unless_it_is_cut_short(tmp_path):
    image = make_dicom(WIDE, BitsStored=12, HighBit=11, WindowCenter=2040.5, WindowWidth=4081)
    image.file_meta.TransferSyntaxUID = uid.JPEGExtended12Bit
    jpeg = imagecodecs.jpeg8_encode(WIDE * 16, level=100, bitspersample=12)
    for name, encoded in [("whole", jpeg), ("short", jpeg[:-100])]:
        image.PixelData = encapsulate([encoded])
        image.save_as(tmp_path / name, enforce_file_format=True)
    np.testing.assert_array_equal(read(tmp_path / "whole")[0, ..., 0], PICTURE)
    with pytest.raises(JaxmedError, match="cut short"):
        read(tmp_path / "short")


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize(("implicit", "little"), [(True, True), (False, True), (False, False)])
def test_a_bare_data_set_is_read(implicit, little, count, tmp_path):
    image = make_dicom(FRAMES[:count].squeeze().astype(np.uint16))
    image.PixelData = FRAMES[:count].astype("<u2" if little else ">u2").tobytes()
    del image.file_meta
    file = tmp_path / ("0001" if little else "0001.dcm")
    image.save_as(file, implicit_vr=implicit, little_endian=little)
    np.testing.assert_array_equal(read(tmp_path)[..., 0], FRAMES[:count])


@pytest.mark.parametrize("has_bot", [True, False])
@pytest.mark.parametrize("fragments", [1, 2])
def test_compressed_frames_are_found_however_they_are_divided(fragments, has_bot, tmp_path):
    image = make_dicom(FRAMES)
    image.PixelData = encapsulate([*map(imagecodecs.jpegls_encode, FRAMES)], fragments, has_bot)
    image.file_meta.TransferSyntaxUID = uid.JPEGLSLossless
    image.save_as(tmp_path / "cine", enforce_file_format=True)
    np.testing.assert_array_equal(read(tmp_path)[..., 0], FRAMES)


@pytest.mark.parametrize(
    ("syntax", "parses"),
    [
        (uid.ExplicitVRLittleEndian, 1),
        (uid.RLELossless, 1),
        (uid.DeflatedExplicitVRLittleEndian, 2),
    ],
)
def test_the_header_is_not_parsed_again_for_each_frame(syntax, parses, tmp_path, monkeypatch):
    image = make_dicom(FRAMES, PerFrameFunctionalGroupsSequence=item() * 3)
    if syntax.is_compressed:
        image.compress(syntax)
    image.file_meta.TransferSyntaxUID = syntax
    image.save_as(tmp_path / "cine", enforce_file_format=True)
    preambles = Mock(wraps=filereader.read_preamble)
    monkeypatch.setattr(filereader, "read_preamble", preambles)
    np.testing.assert_array_equal(read(tmp_path)[..., 0], FRAMES)
    assert preambles.call_count == parses


def test_a_file_that_is_rewritten_after_it_was_listed_is_read_by_its_new_header(tmp_path):
    (record,) = list_images(write_dicom(tmp_path / "a.dcm", WIDE)).records
    write_dicom(tmp_path / "a.dcm", PICTURE.T, StudyDescription="moves the pixels along")
    np.testing.assert_array_equal(read_image(record.path, 16)[..., 0], PICTURE.T)


def write_study(root, patients):
    for seed, (name, patient) in enumerate(patients.items()):
        write_dicom(root / name, texture(seed), PatientID=patient)


def test_what_is_not_a_slice_is_counted_for_training_and_predicted_if_it_can_be(tmp_path):
    write_study(tmp_path, {"a/1": "x", "b/2": "y"})
    write_dicom(tmp_path / "a/blank", np.zeros_like(WIDE))
    write_dicom(tmp_path / "a/plan", WIDE, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    for name, kind in [
        ("DICOMDIR", uid.MediaStorageDirectoryStorage),
        ("b/sr", uid.BasicTextSRStorage),
    ]:
        (other,) = item(SOPClassUID=kind, SOPInstanceUID="1.2")
        other.save_as(tmp_path / name, implicit_vr=True, enforce_file_format=True)
    skipped = by_reason(read_dataset(tmp_path).skipped)
    assert list(skipped.values()) == [["DICOMDIR", "b/sr"], ["a/plan"], ["a/blank"]]
    assert len(read(tmp_path)) == 4


@pytest.mark.parametrize(
    ("patients", "groups"),
    [
        ({"a/1": "Z9", "a/2": "K4", "b/3": "Z9"}, "121"),
        ({"a/s1/1": "Z9", "a/s2/1": "Z9", "b/s3/1": "K4", "b/s3/2": "M7"}, "1122"),
        ({"a/axial/1": "Z9", "a/axial/2": "K4", "b/axial/1": "M7"}, "123"),
        ({"a/x/1": "anon", "a/y/1": "anon", "b/z/1": "anon"}, "xyz"),
    ],
)
def test_patient_ids_become_serial_numbers(patients, groups, tmp_path):
    write_study(tmp_path, patients)
    records = read_dataset(tmp_path).records
    assert "".join(record.group for record in records) == groups
    assert not any(record.patient for record in records)


def test_one_constant_patient_id_stops_the_run(tmp_path):
    write_study(tmp_path, {"a/1": "ANON", "b/2": "ANON"})
    with pytest.raises(JaxmedError, match=r"headers, all the images are of one patient") as error:
        read_dataset(tmp_path)
    assert "ANON" not in str(error.value)
    assert not read_dataset(tmp_path, split_by_image=True).has_patients


@pytest.mark.parametrize("length", [0, 200, -20])
def test_a_torn_file_is_unreadable(length, tmp_path):
    write_study(tmp_path, {"a/1.dcm": "x", "b/2.dcm": "y"})
    (tmp_path / "a/torn.dcm").write_bytes((tmp_path / "a/1.dcm").read_bytes()[:length])
    with pytest.raises(JaxmedError, match=r"1 of 3 images: a/torn.dcm"):
        read_dataset(tmp_path)
