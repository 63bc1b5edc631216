import sys
import zipfile

import numpy as np
import openpyxl
import pytest
from drawing import texture, write_cheng, write_dicom, write_images
from PIL import Image

from jaxmed import JaxmedError
from jaxmed.data import by_reason, list_images, name_patients, read_dataset, read_image

CLEAN = "path,label,patient\nx/0.png,benign,007\nx/1.png,benign,7\nx/2.png,None,8\n"
IMAGES = np.stack([texture(seed) for seed in range(4)])


def columns(dataset, *fields):
    return [" ".join(getattr(r, field) for field in fields).strip() for r in dataset.records]


def read_text(root, text, **options):
    write_images(root, "x/0.png", "x/1.png", "x/2.png")
    (root / "list.csv").write_text(text, "utf-8", newline="")
    return read_dataset(root / "list.csv", **options)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , ").replace("/", "\\"),
        "Our study,,\nFile,June\n\n" + CLEAN + ",,\n\n",
        CLEAN.replace("path,label,patient", "File Name,CLASS,Patient ID"),
        CLEAN.replace("benign,7", "Benign ,7"),
        CLEAN.replace("benign,7", "benign.,7.0"),
    ],
)
def test_a_manifest_reads_the_same_however_it_was_saved(text, tmp_path):
    dataset = read_text(tmp_path, text)
    assert (dataset.classes, dataset.labels.tolist()) == (("benign", "None"), [0, 0, 1])
    assert columns(dataset, "name", "group") == ["x/0.png 007", "x/1.png 007", "x/2.png 8"]


def test_a_workbook_reads_as_excel_shows_it(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on another sheet"])
    sheet = book.create_sheet()
    for row in [["Study"], [], ["Path", "Label", "Patient"], ["0.png", 1.0, 7], ["1.png", 0, 8]]:
        sheet.append(row)
    sheet["C4"].number_format = "000"
    book.save(tmp_path / "list.xlsx")
    write_images(tmp_path, "0.png", "1.png")
    assert columns(read_dataset(tmp_path / "list.xlsx"), "label", "group") == ["1 007", "0 8"]


def test_columns_can_be_named(tmp_path):
    text = "scan,label,grade,who\nx/0.png,a,low,1\nx/1.png,a,high,2"
    dataset = read_text(
        tmp_path, text, path_column="Scan", label_column="grade", group_column="who"
    )
    assert columns(dataset, "label", "group") == ["low 1", "high 2"]


@pytest.mark.parametrize("heading", ["Split", "set", "fold", "group"])
def test_a_column_of_split_words_is_the_split(heading, tmp_path):
    dataset = read_text(tmp_path, f"path,label,{heading}\nx/0.png,a,Training\nx/1.png,b,val")
    assert columns(dataset, "group", "fold", "split") == ["train", "validation"]


def test_a_blank_label_is_missing(tmp_path):
    dataset = read_text(tmp_path, CLEAN.replace("benign,7", " ,"))
    assert (dataset.classes, dataset.skipped) == (("benign", "None"), [("x/1.png", "no label")])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("path,label\n", "no rows"),
        (CLEAN.replace("label", "kind"), r"no column of labels \(found path, kind, patient"),
        (CLEAN.replace("patient", "label"), "two label columns"),
        (CLEAN.replace("patient", "split"), "'007' on line 2, not train"),
        (CLEAN.replace("007", ""), "no patient on line 2"),
        (CLEAN.replace("None", "a,b"), "more cells than line 1 on line 4"),
        ("path,label,patient\nx/0.png,a,n\nx/1.png,b,N", "'patient', all .* of one patient"),
        (CLEAN.replace("x/", "y/", 2), r"2 of 3 images: y/0.png, y/1.png \(No such file"),
    ],
)
def test_a_faulty_manifest_gets_a_message(text, message, tmp_path):
    with pytest.raises(JaxmedError, match=message):
        read_text(tmp_path, text)


def test_a_manifest_may_list_series_folders(tmp_path):
    write_images(tmp_path, "y/0.png")
    dataset = read_text(tmp_path, "path,label\ny,a\nx/,b")
    assert columns(dataset, "name", "label")[:2] == ["y/0.png a", "x/0.png b"]


def test_every_unreadable_file_is_named(tmp_path):
    write_images(tmp_path, "a/good.png")
    names = [f"a/{number}.{ending}" for number in range(8) for ending in ("png", "dcm", "mat")]
    for name in names:
        (tmp_path / name).write_text("torn")
    with pytest.raises(JaxmedError, match="24 of 25") as error:
        read_dataset(tmp_path)
    assert [name for name in names if name not in str(error.value)] == []


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("a/1 b/1", ["a", "b"]),
        ("zip/data/a/1 zip/data/b/1", ["a", "b"]),
        ("a/images/1 b/b/1", ["a", "b"]),
        ("a/ann/1 a/ann/scan/2 b/bob/1", ["a ann", "a ann", "b bob"]),
        ("a/p1/1 a/p2/1 b/p1/1 b/p2/1", ["a p1", "a p2", "b p1", "b p2"]),
        ("w/Testing/a/1 w/Training/B/1 w/valid/B/1", ["a test", "B train", "B validation"]),
        ("test_set/a/ann/1 train_set/b/bob/1", ["a test ann", "b train bob"]),
        ("mri-segmentation/test/data/a/1 mri-segmentation/train/data/b/1", ["a test", "b train"]),
        ("a/test/1 a/train/1 b/train/1", ["a test", "a train", "b train"]),
    ],
)
def test_folders_give_the_class_the_split_and_the_patient(names, expected, tmp_path):
    write_images(tmp_path, *(f"{name}.png" for name in names.split()))
    found = columns(read_dataset(tmp_path), "label", "split", "group")
    assert [" ".join(words.split()) for words in found] == expected


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("a/1 b/1 1", "outside any class folder"),
        ("train/a/1 test/1", "outside any class folder"),
        ("train/a/1 test/a/1 extra/a/1", "outside them in extra"),
        ("a/ann/1 b/1", "some images are in patient folders"),
        ("a/axial/1 a/T2/1 b/axial/1 b/T2/1", r"every class \(axial, t2\)"),
        ("ann/0/1 ann/1/1 bob/0/1 bob/1/1", r"every class \(0, 1\).* --class-level 2"),
    ],
)
def test_an_ambiguous_folder_gets_a_message(names, message, tmp_path):
    write_images(tmp_path, *(f"{name}.png" for name in names.split()))
    with pytest.raises(JaxmedError, match=message):
        read_dataset(tmp_path)


def test_masks_and_clutter_are_accounted_for(tmp_path):
    images = ["a/1.png", "a/slide-d.png", "b/2_image.png"]
    masks = ["a/1_mask.png", "a/1_mask_2.png", "a/mask_1.png", "b/2_seg.png"]
    write_images(tmp_path, *images, *masks, "masks/1.png", "a/.3.png", "__MACOSX/a/4.png")
    (tmp_path / "a/Thumbs.db").write_text("")
    (tmp_path / "a/notes.doc").write_text("")
    (tmp_path / "b/loop").symlink_to(tmp_path)
    dataset = read_dataset(tmp_path)
    assert columns(dataset, "name") == images
    assert by_reason(dataset.skipped) == {
        "hidden, or the system's own": ["__MACOSX", "a/.3.png", "a/Thumbs.db"],
        "a link to a folder above it": ["b/loop"],
        "a folder of segmentation masks": ["masks"],
        "a segmentation mask": masks,
        "not an image": ["a/notes.doc"],
    }


def test_herlev_as_shipped_with_merged_classes_and_a_group_pattern(tmp_path):
    cells = ["light_dysplastic/1-2-001", "normal_columnar/3-4-001", "normal_superficiel/3-4-002"]
    names = [cell + ending for cell in cells for ending in (".BMP", "-d.bmp")]
    write_images(tmp_path / "smear2005" / "New database pictures", *names)
    rename = {"normal_*": "normal", "*": "abnormal"}
    dataset = read_dataset(tmp_path, rename=rename, group_pattern=r"^\d+-\d+")
    assert columns(dataset, "label", "group") == ["abnormal 1-2", "normal 3-4", "normal 3-4"]
    assert len(read_dataset(tmp_path, rename={"light_dysplastic": ""})) == 2
    with pytest.raises(JaxmedError, match="no class 'severe' to rename"):
        read_dataset(tmp_path, rename={"severe": "abnormal"})
    with pytest.raises(JaxmedError, match=r"does not match .*1-2-001"):
        read_dataset(tmp_path, group_pattern="^3")


def test_sipakmed_as_shipped(tmp_path):
    files = ["001.bmp", "CROPPED/001_01.bmp", "CROPPED/001_02.bmp", "CROPPED/002_01.bmp"]
    write_images(tmp_path, *(f"{folder}/{file}" for folder in ("A", "B/B") for file in files))
    (tmp_path / "A/CROPPED/001_01_cyt.dat").write_text("1.5,2.5")
    dataset = read_dataset(tmp_path)
    assert columns(dataset, "group") == ["A/001", "A/001", "A/002", "B/001", "B/001", "B/002"]
    assert (dataset.classes, len(dataset.skipped)) == (("A", "B"), 3)


def test_chengs_files_as_shipped(tmp_path):
    for number, (label, patient) in enumerate([(1, "100360"), (2, "MR04"), (2, "MR04B"), (3, "9")]):
        write_cheng(tmp_path / f"part{number // 2}/{number}.mat", IMAGES[number], label, patient)
    expected = ["meningioma 1", "glioma 2", "glioma 2", "pituitary 3"]
    assert columns(read_dataset(tmp_path), "label", "group") == expected


def test_chengs_files_may_lie_in_split_folders(tmp_path):
    write_cheng(tmp_path / "test/1.mat", IMAGES[0], 1, "1")
    write_cheng(tmp_path / "train/2.mat", IMAGES[1], 2, "2")
    assert columns(read_dataset(tmp_path), "label", "split") == ["meningioma test", "glioma train"]


def read_export(root, text="Patient ID;Diagnosis\n007;a\n70;b\n9;b\n", **options):
    (root / "sheet.csv").write_text(text)
    return read_dataset(root / "export", labels=root / "sheet.csv", **options)


@pytest.mark.parametrize(
    ("name", "pattern"),
    [("june/{}/9.png", None), ("{}_slice.png", None), ("9_mr{}.png", r"mr(\d+)"), ("{}.dcm", None)],
)
def test_an_export_is_joined_to_its_sheet(name, pattern, tmp_path):
    if name.endswith(".dcm"):
        name = "IM{}.dcm"
        for seed, patient in enumerate(["007", "70", "8"]):
            write_dicom(
                tmp_path / "export" / name.format(patient), texture(seed), PatientID=patient
            )
    else:
        write_images(tmp_path / "export", *map(name.format, ["007", "70", "8"]))
    dataset = read_export(tmp_path, group_pattern=pattern)
    assert columns(dataset, "label") == ["a", "b"]
    assert columns(dataset, "group") == (["1", "2"] if "dcm" in name else ["007", "70"])
    assert [name for name, _ in dataset.skipped] == [name.format("8"), "sheet.csv line 4"]


def test_a_sheet_may_have_a_row_for_each_image(tmp_path):
    write_images(tmp_path / "export", "part1/I1.jpg", "part2/I2.jpg")
    dataset = read_export(tmp_path, "lesion_id,image_id,dx\nL8,I2,nv\nL9,I1,mel")
    assert columns(dataset, "label", "group") == ["mel L9", "nv L8"]
    dataset = read_export(tmp_path, "path,dx\nexport/part2/I2.jpg,nv\nexport/part1/I1.jpg,mel")
    assert columns(dataset, "label") == ["mel", "nv"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,a\n1,b", r"lines 2 and 3, and they disagree on the label \('a' and 'b'\)"),
        ("A,a\nB,b", "no column of .* matches a file such as 1/1.png"),
        ("1,a\n2,b\n3,b", "choose with --join-by name or --join-by folder1"),
    ],
)
def test_a_doubtful_join_gets_a_message(rows, message, tmp_path):
    write_images(tmp_path / "export", "1/1.png", "1/2.png", "1/3.png")
    with pytest.raises(JaxmedError, match=message):
        read_export(tmp_path, "patient,label\n" + rows)


def test_arrays_from_python():
    labels, groups = [10, 2.0, np.nan, 2], ["x", "y", "y", "z"]
    for dataset in (
        read_dataset((IMAGES, labels, groups)),
        read_dataset(list(IMAGES), labels=labels, groups=groups),
    ):
        assert dataset.classes == ("2", "10")
        assert columns(dataset, "label", "group") == ["10 x", "2 y", "2 z"]


def test_medmnist_keeps_its_splits(tmp_path):
    parts = {"train": [0, 1], "val": [2], "test": [3]}
    arrays = {f"{part}_images": IMAGES[rows] for part, rows in parts.items()}
    arrays |= {f"{part}_labels": np.array(rows)[:, None] % 2 for part, rows in parts.items()}
    np.savez_compressed(tmp_path / "set.npz", **arrays)
    dataset = read_dataset(tmp_path / "set.npz")
    assert columns(dataset, "label", "split") == ["0 train", "1 train", "0 validation", "1 test"]
    for records in (dataset.records, list_images(tmp_path / "set.npz").records):
        np.testing.assert_array_equal([read_image(r.path, 48)[..., 0] for r in records], IMAGES)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"images": IMAGES}, "needs images and labels"),
        ({"images": IMAGES, "labels": np.array([{}] * 4)}, "a pickle, which is never loaded"),
        ({"images": IMAGES, "labels": np.eye(4)}, "exactly one each"),
        ({"images": np.zeros((4, 8, 8, 8)), "labels": np.arange(4)}, "volumes"),
    ],
)
def test_unusable_arrays_are_refused(arrays, message, tmp_path):
    np.savez(tmp_path / "set.npz", **arrays)
    with pytest.raises(JaxmedError, match=message):
        read_dataset(tmp_path / "set.npz")


def test_a_huge_array_is_refused_from_its_header(tmp_path):
    header = {"descr": "|u1", "fortran_order": False, "shape": (10**6, 512, 512)}
    with (
        zipfile.ZipFile(tmp_path / "set.npz", "w") as archive,
        archive.open("x.npy", "w") as member,
    ):
        np.lib.format.write_array_header_1_0(member, header)
    with pytest.raises(JaxmedError, match="larger than 16 GiB"):
        list_images(tmp_path / "set.npz")


def test_a_prepared_tfds_set_is_read_without_tensorflow(tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
    import tensorflow_datasets as tfds

    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)
    features = {
        "scan": tfds.features.Image(shape=(48, 48, 1), encoding_format="png"),
        "finding": tfds.features.ClassLabel(names=["clear", "ill"]),
        "patient_id": tfds.features.Text(),
    }
    examples = [
        (i, {"scan": Image.fromarray(image), "finding": i % 2, "patient_id": f"00{i}"})
        for i, image in enumerate(IMAGES)
    ]
    with tfds.core.registered.skip_registration():

        class LocalScans(tfds.core.GeneratorBasedBuilder):
            VERSION = "1.0.0"

            def _info(self):
                kinds = tfds.features.FeaturesDict(features)
                return tfds.core.DatasetInfo(builder=self, features=kinds, disable_shuffling=True)

            def _split_generators(self, dl_manager):
                return {"train": examples[:3], "test": examples[3:]}

            _generate_examples = None

    LocalScans(data_dir=tmp_path, file_format="array_record").download_and_prepare()
    dataset = read_dataset("tfds:local_scans")
    expected = ["clear 000 train", "ill 001 train", "clear 002 train", "ill 003 test"]
    assert columns(dataset, "label", "group", "split") == expected
    assert dataset.digests == read_dataset((IMAGES, range(4))).digests
    assert len(list_images("tfds:local_scans").records) == 4
    assert "tensorflow" not in sys.modules
    with pytest.raises(JaxmedError, match="no column 'grade'"):
        read_dataset("tfds:local_scans", label_column="grade")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("None", "NA"), "--rename NA="),
        (CLEAN.replace(",8", ",NA"), "no patient on line 4"),
        ("path,label,a,b\nx/0.png,a,train,test\nx/1.png,b,test,train", "several splits"),
    ],
)
def test_an_ambiguous_manifest_is_refused(text, message, tmp_path):
    with pytest.raises(JaxmedError, match=message):
        read_text(tmp_path, text)


def test_a_constant_column_is_no_split_and_test_rows_need_no_fold(tmp_path):
    text = "path,label,qc,set,fold\nx/0.png,a,valid,train,1\nx/1.png,b,valid,test,"
    assert columns(read_text(tmp_path, text), "split", "fold") == ["train 1", "test"]


def test_a_sheet_that_lost_its_zeros_is_not_joined_to_slice_numbers(tmp_path):
    write_images(tmp_path, *(f"export/00{p}/{s}.png" for p in (1, 2) for s in (1, 2)))
    (tmp_path / "sheet.csv").write_text("patient,label\n1,a\n2,b")
    dataset = read_dataset(tmp_path / "export", labels=tmp_path / "sheet.csv")
    assert columns(dataset, "label", "group") == ["a 1", "a 1", "b 2", "b 2"]


def test_groups_may_follow_a_tuple_of_images_and_labels():
    assert read_dataset((IMAGES, [0, 0, 1, 1]), groups=[*"ppqq"]).groups.tolist() == [0, 0, 1, 1]


def test_a_picture_of_a_dose_report_is_no_scan(tmp_path):
    write_dicom(tmp_path / "0.dcm", IMAGES[0])
    write_dicom(tmp_path / "1.dcm", IMAGES[1], SeriesDescription="Dose Report")
    assert [name for name, _ in list_images(tmp_path).skipped] == ["1.dcm"]


def test_one_patient_identifier_over_several_folders_is_not_pooled(tmp_path):
    for patient in range(2):
        write_dicom(tmp_path / f"{patient}/0.dcm", IMAGES[patient], PatientID="Anonymous")
    with pytest.raises(JaxmedError, match="placeholder"):
        name_patients(list_images(tmp_path))


def test_measured_floats_keep_their_contrast_at_any_peak():
    for peak in (15.5, 17.5, 300.5):
        assert np.ptp(read_image(np.linspace(0, peak, 64).reshape(8, 8), 8)) == 255
