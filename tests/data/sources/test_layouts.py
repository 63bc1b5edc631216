"""Which folders are the classes, which sheet has the labels, and how its rows find their files."""

import shutil
import unicodedata

import numpy as np
import pytest
from drawing import texture, write_dicom
from PIL import Image
from studies import summary, write_pictures, write_sheet

import jaxmed
from jaxmed import JaxmedError
from jaxmed.data import by_reason, list_images, read_dataset

EVEN = {"a": 12, "b": 12}


def study(root, template):
    """Write two images each of twelve patients, and return each one's path, patient and label."""
    rows = []
    for n in range(24):
        p, label = n // 2 + 1, "ab"[n // 2 % 2]
        fields = {"n": n, "p": p, "i": n % 2 + 1, "label": label, "part": n // 12 + 1}
        rows.append((template.format(**fields, wide=9000 + 37 * p, kind="uvwx"[p % 4]), p, label))
    write_pictures(root, [row[0] for row in rows])
    return rows


def stem(path):
    return path.rpartition("/")[2].partition(".")[0]


@pytest.mark.parametrize(
    ("template", "groups", "unit"),
    [
        ("{wide}/{label}/{wide}_x{n}.png", 12, "patient"),  # IDC
        ("Patient {p}/{label}/{i}.png", 12, "patient"),
        ("{p}/{label}/{i}.png", 12, "patient"),
        ("{label}/SOB/{kind}/SOB_14-{wide}AB/{i}00X/{n}.png", 12, "group"),  # BreakHis
        ("{label}/{kind}/SOB_14-{wide}AB-40-00{i}.png", 12, "group"),
        ("{i}00X/{label}/SOB_14-{wide}AB-{i}00-001.png", 12, "group"),
        ("{label}/P{p}_visit{i}/scan.png", 12, "patient"),
        ("{label}/view{i}/P{p}.png", 12, "patient"),
        ("part_{part}/{label}/img_{n}.png", 24, "image"),
        ("{label}/{label} ({n}).png", 24, "image"),  # BUSI
    ],
)
def test_the_classes_and_patients_are_found_at_any_level(template, groups, unit, tmp_path):
    study(tmp_path, template)
    assert summary(read_dataset(tmp_path)) == (EVEN, groups, unit)


@pytest.mark.parametrize("template", ["scans_part_{part}/{n}.png", "patient_{p}/{i}.png"])
def test_folders_that_are_no_classes_need_a_sheet_or_a_word(template, tmp_path):
    rows = study(tmp_path, template)
    with pytest.raises(JaxmedError, match=r"not classes: .* --labels, .* --class-level 1"):
        read_dataset(tmp_path)
    classes = {path.partition("/")[0] for path, *_ in rows}
    assert {*read_dataset(tmp_path, class_level=1).classes} == classes


@pytest.mark.parametrize("template", ["{}/{}/{}.png", "{1}/{0}/{2}.png"])
def test_a_diagnosis_outweighs_a_town_on_either_side(template, tmp_path):
    places = [(town, label) for town in ("Leeds", "York") for label in ("benign", "malignant")]
    write_pictures(tmp_path, [template.format(*place, n) for n, place in enumerate(places)])
    assert read_dataset(tmp_path, split_by_image=True).classes == ("benign", "malignant")


@pytest.mark.parametrize(
    "classes",
    [
        "valid invalid",
        "GT PT",
        "with_mask without_mask",
        "mask no_mask",
        "grade_1 grade_2",
        "AP PA",
    ],
)
def test_a_class_may_have_any_name(classes, tmp_path):
    write_pictures(tmp_path, [f"{c}/{c}_{n}.png" for c in classes.split() for n in range(3)])
    assert summary(read_dataset(tmp_path)) == (dict.fromkeys(classes.split(), 3), 6, "image")


@pytest.mark.parametrize("data", ["", "metadata.csv"])
def test_a_download_in_parts_is_labelled_by_its_sheet(data, tmp_path):
    """As HAM10000 is, with its second copy of a part and its table of pixels."""
    rows = study(tmp_path, "skin_part_{part}/ISIC_{n:07}.jpg")
    shutil.copytree(tmp_path / "skin_part_1", tmp_path / "copy_part_1")
    cells = [(f"L{p}", stem(path), label, "histo") for path, p, label in rows]
    write_sheet(tmp_path / "metadata.csv", "lesion_id,image_id,dx,dx_type", cells)
    write_sheet(tmp_path / "pixels.csv", "pixel0,label", [(n * 9, n % 2) for n in range(24)])
    assert summary(read_dataset(tmp_path / data)) == (EVEN, 12, "lesion")


def test_a_sheet_that_agrees_with_the_folders_gives_the_patients(tmp_path):
    rows = study(tmp_path, "{label}/{n}.png")
    cells = [(stem(path), p, "xyz"[p % 3], label) for path, p, label in rows]
    write_sheet(tmp_path / "about.csv", "image_name,patient_id,diagnosis,target", cells)
    assert summary(read_dataset(tmp_path)) == (EVEN, 12, "patient")


def test_a_sheet_that_contradicts_the_folders_is_a_question(tmp_path):
    rows = study(tmp_path, "{label}/{n}.png")
    cells = [(path, p, "b" if p == 1 else label) for path, p, label in rows]
    sheet = write_sheet(tmp_path / "reviewed.csv", "path,patient,label", cells)
    with pytest.raises(JaxmedError, match=r"--class-level 1 or --labels .*reviewed.csv"):
        read_dataset(tmp_path)
    assert summary(read_dataset(tmp_path, class_level=1)) == (EVEN, 12, "patient")
    assert summary(read_dataset(tmp_path, labels=sheet))[0] == {"a": 10, "b": 14}


@pytest.mark.parametrize(
    "template",
    [
        *("Patient_{p:02}/{i}.png", "{p:04}/{i}/1.png", "Case {p}/{i}.png", "S{p:03}/{n}.png"),
        *("P{p:03}_{i}.png", "mri_{p:03}_slice{i}.png", "{p}_{i}.png", "{i}_{p}.png"),
    ],
)
def test_a_patients_row_finds_the_patients_files(template, tmp_path):
    rows = study(tmp_path / "export", template)
    sheet = write_sheet(tmp_path / "dx.csv", "patient,label", sorted({row[1:] for row in rows}))
    dataset = read_dataset(tmp_path / "export", labels=sheet)
    assert {(r.name, int(r.group), r.label) for r in dataset.records} == {*rows}


def test_ages_are_not_taken_for_file_names(tmp_path):
    rows = study(tmp_path / "export", "P{p}/{n}.png")
    cells = sorted({(p, 23 - p, label) for _, p, label in rows})
    sheet = write_sheet(tmp_path / "dx.csv", "patient,years,label", cells)
    assert summary(read_dataset(tmp_path / "export", labels=sheet)) == (EVEN, 12, "patient")


def test_slice_numbers_are_not_taken_for_patients(tmp_path):
    rows = study(tmp_path / "export", "K{wide}/{i}.png")
    sheet = write_sheet(tmp_path / "dx.csv", "patient,label", sorted({row[1:] for row in rows}))
    with pytest.raises(JaxmedError, match=r"look like slice numbers.*--join-by name"):
        read_dataset(tmp_path / "export", labels=sheet)
    assert len(read_dataset(tmp_path / "export", labels=sheet, join_by="name")) == 24


@pytest.mark.parametrize(
    ("template", "header", "cells"),
    [
        ("all/c{n}e.png", "id_code,patient,diagnosis", lambda f, p, y: (stem(f), p, y)),  # APTOS
        ("all/{wide}_{i}.png", "image,level", lambda f, p, y: (stem(f), y)),  # EyePACS
        ("all/{n:04}.png", "scan,patient,label", lambda f, p, y: (int(stem(f)), p, y)),
        ("{p}/{i}.png", "file,patient,label", lambda f, p, y: (stem(f) + ".png", p, y)),
        ("train/patient{p}/study{i}/v.jpg", "Path,label", lambda f, p, y: (f"Chex-v1/{f}", y)),
        ("in/P{p}_{i}.png", "path,label", lambda f, p, y: (f"C:/old/{f}".replace("/", "\\"), y)),
        (
            "images_00{part}/images/{p:08}_00{i}.png",  # ChestX-ray14
            "Image Index,Finding Labels,Follow-up #,Patient ID,Patient Age",
            lambda f, p, y: (stem(f) + ".png", y, 0, p, 50),
        ),
        (
            "all/I{n}.jpg",
            "image,patient,a,b",
            lambda f, p, y: (stem(f), p, 1.0 * (y == "a"), 1.0 * (y == "b")),
        ),
    ],
)
@pytest.mark.parametrize("as_manifest", [False, True])
def test_an_images_row_finds_its_file(template, header, cells, as_manifest, tmp_path):
    rows = study(tmp_path, template)
    sheet = write_sheet(tmp_path / "sheet.csv", header, [cells(*row) for row in rows])
    dataset = read_dataset(sheet) if as_manifest else read_dataset(tmp_path, labels=sheet)
    assert {r.name: r.label for r in dataset.records} == {path: label for path, _, label in rows}
    assert summary(dataset)[1] == 12


def test_a_name_that_two_files_have_is_a_question(tmp_path):
    write_pictures(tmp_path, ["old/1.png", "new/1.png", "new/2.png"])
    sheet = write_sheet(tmp_path / "list.csv", "file,label", [("1.png", "a"), ("2.png", "b")])
    with pytest.raises(JaxmedError, match=r"1.png could be .*new/1.png or .*old/1.png"):
        read_dataset(sheet)


def test_a_manifest_far_from_its_images_points_to_labels(tmp_path):
    rows = study(tmp_path / "images", "{n}.png")
    sheet = write_sheet(tmp_path / "sheets/list.csv", "path,patient,label", rows)
    with pytest.raises(JaxmedError, match="folder of images as DATA, and the sheet with --labels"):
        read_dataset(sheet)


def test_mammograms_are_joined_by_the_patient_inside_each_views_identifier(tmp_path):
    """As in CBIS-DDSM, which has a row for each view."""
    rows = []
    for n in range(12):
        name = f"Mass-Training_P_{n // 2:05}_LEFT_{('CC', 'MLO')[n % 2]}"
        write_dicom(tmp_path / f"scans/{name}/1.3.{n}/1-1.dcm", texture(n), PatientID=name)
        rows.append((f"P_{n // 2:05}", "ab"[n // 2 % 2], f"{name}/9.9/000000.dcm"))
    sheet = write_sheet(tmp_path / "cases.csv", "patient_id,pathology,image file path", rows)
    dataset = read_dataset(tmp_path / "scans", labels=sheet)
    assert summary(dataset) == ({"a": 6, "b": 6}, 6, "patient")


def test_accents_may_be_composed_either_way(tmp_path):
    write_pictures(tmp_path, [unicodedata.normalize("NFD", "bénin/é.png"), "b.png"])
    sheet = write_sheet(tmp_path / "list.csv", "path,label", [("bénin/é.png", "a"), ("b.png", "b")])
    assert summary(read_dataset(sheet))[0] == {"a": 1, "b": 1}


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("{c}/case{n}.png", "{c}/case{n}_tumor.png"),
        ("{c}/case{n}.png", "{c}/lesion_case{n}.jpg"),
        ("{c}/{n}_ct.png", "{c}/{n}_outline.png"),
        ("{c}/images/{n}.png", "{c}/lungs/{n}.png"),
        ("{c}/{n}.png", "GT/{n}.png"),
    ],
)
def test_masks_are_known_by_their_pixels(image, mask, tmp_path):
    images, masks = ([t.format(c="ab"[n % 2], n=n) for n in range(6)] for t in (image, mask))
    write_pictures(tmp_path, images + masks)
    for n, name in enumerate(masks):
        disc = np.hypot(*(np.indices((48, 48)) - 16 - 2 * n)) < 10
        Image.fromarray(disc.astype(np.uint8) * 255).save(tmp_path / name)
    dataset = read_dataset(tmp_path)
    assert summary(dataset) == ({"a": 3, "b": 3}, 6, "image")
    assert by_reason(dataset.skipped).keys() == {"a segmentation mask"}


def test_a_second_picture_with_a_suffix_is_no_mask(tmp_path):
    write_pictures(
        tmp_path, [f"{'ab'[n % 2]}/{n}{s}.png" for n in range(8) for s in ("", "_tumor")]
    )
    assert summary(read_dataset(tmp_path)) == ({"a": 8, "b": 8}, 8, "group")


def test_an_archive_must_be_unpacked(tmp_path):
    write_pictures(tmp_path / "data", ["a/1.png"])
    archive = shutil.make_archive(tmp_path / "data", "zip", tmp_path / "data")
    with pytest.raises(JaxmedError, match="is an archive: unpack it"):
        read_dataset(archive)
    assert "unpack it" in list_images(archive).unreadable[0].reason


def test_inspect_says_which_reading_it_took_and_why(tmp_path):
    rows = study(tmp_path / "export", "Patient_{p:02}/{i}.png")
    cells = [*sorted({row[1:] for row in rows}), (13, "a")]
    sheet = write_sheet(tmp_path / "dx.csv", "patient,label", cells)
    found = jaxmed.inspect(tmp_path / "export", labels=sheet)
    assert "the folders (24 of 24 files, and 12 of 13 values), which fits" in found["readings"][1]
    assert found["rows"] == {"read": 13, "used": 12, "skipped": 1}


@pytest.mark.parametrize("words", [["LUNG-"] * 6, [*"ABCDEF"]])
def test_a_files_number_does_not_overrule_its_header(words, tmp_path):
    for n in range(12):
        write_dicom(tmp_path / f"in/{n}.dcm", texture(n), PatientID=f"{words[n // 2]}{n // 2:03}")
    sheet = write_sheet(tmp_path / "dx.csv", "patient,label", enumerate("ababab"))
    if words[0] == words[1]:
        labels = {r.name: r.label for r in read_dataset(tmp_path / "in", labels=sheet).records}
        assert labels == {f"{n}.dcm": "ab"[n // 2 % 2] for n in range(12)}
    else:
        with pytest.raises(JaxmedError, match="each PatientID would get several rows"):
            read_dataset(tmp_path / "in", labels=sheet)


@pytest.mark.parametrize(
    ("pattern", "slices", "way"), [("{s}_{p}.png", 8, "number"), ("{s}/{p}.png", 3, "name")]
)
def test_a_slice_number_before_the_patient_never_picks_the_row(pattern, slices, way, tmp_path):
    owners = {pattern.format(s=s, p=p): p for p in range(1, 9) for s in range(1, slices + 1)}
    write_pictures(tmp_path / "scans", [*owners])
    sheet = write_sheet(tmp_path / "dx.csv", "patient,label", [(p, p % 2) for p in range(1, 9)])
    with pytest.raises(JaxmedError, match=f"--join-by {way}"):
        read_dataset(tmp_path / "scans", labels=sheet)
    records = read_dataset(tmp_path / "scans", labels=sheet, join_by=way).records
    assert {record.name: int(record.group) for record in records} == owners


def test_an_identifier_that_became_a_date_is_refused(tmp_path):
    write_pictures(tmp_path, ["a.png", "b.png"])
    rows = [("a.png", "x", "1-1"), ("b.png", "y", "1-Jan")]
    with pytest.raises(JaxmedError, match="1-Jan for the patient on line 3"):
        read_dataset(write_sheet(tmp_path / "list.csv", "path,label,patient", rows))
