"""Patients in paths, in columns and in headers."""

import hashlib
import uuid

import pytest
from drawing import texture, write_dicom
from studies import partition, summary, write_pictures, write_sheet

import jaxmed
from jaxmed import JaxmedError
from jaxmed.data import list_images, name_patients, read_dataset
from jaxmed.data.sources.identifiers import identifier, without_views
from jaxmed.data.sources.subjects import find_subjects

SURNAMES = [
    start + end for start in ("ash", "brad", "cran", "dun") for end in ("by", "ford", "ley", "ton")
]


def named(template, patients=16, images=2):
    """Return paths, labels and patients. The patients alternate between two classes."""
    rows = []
    for p in range(patients):
        for i in range(images):
            label, n = ("benign", "malignant")[p % 2], p * images + i
            words = {
                "label": label,
                "short": label[0].upper(),
                "p": p + 1,
                "wide": 10_007 + 613 * p,
                "own": p // 2 + 1,  # These two start again in each class.
                "each": p // 2 * images + i + 1,
                "i": i + 1,
                "n": n,
                "x": 50 * i + 1,
                "eye": ("left", "right")[i % 2],
                "side": "LR"[i % 2],
                "hash": hashlib.sha1(bytes([p])).hexdigest()[:12],
                "unique": hashlib.sha1(bytes([n])).hexdigest(),
                "uuid": uuid.uuid5(uuid.NAMESPACE_OID, str(n)),
                "decade": n % 7,
                "surname": SURNAMES[p % 16],
                "day": 10 + n // 4 % 18,
                "few": n % 3 + 1,
                "year": 14 + (p > 12),
            }
            rows.append((f"{label}/{template.format(**words)}", label, p))
    return zip(*rows, strict=True)


@pytest.mark.parametrize(
    "template",
    [
        "{label}-{wide}-{i}.jpeg",  # Kermany's OCT
        "{wide}_{eye}.jpeg",  # EyePACS
        "{p}_{eye}.jpeg",
        "{eye}_{p}.png",
        "{p:03}{side}.png",
        "{p:08}_{i:03}.png",  # ChestX-ray14
        "SOB_{short}_A-{year}-{wide}AB-40-{i:03}.png",  # BreakHis
        "{wide}_idx5_x{x}_y51_class0.png",  # IDC
        "OAS1_{p:04}_MR1_mpr-1_1{i:02}.jpg",
        "C{p}P{wide}ThinF_IMG_201509{day}_144104_cell_{n}.png",
        "person{p}_virus_{n}.jpeg",
        "{label}_{own}_{i}.png",
        "slice{i}_{p:03}.png",
        "{i}_{wide}.png",
        "s{p:02}i{i:02}.png",
        "202001{day}_{wide}_{i}.png",
        "cam{year}_{wide}_{i}.png",
        "{hash}_{i}.png",
        "{surname}_{i}.png",
        "TCGA-A2-{p:04}-01Z_{i}.png",
        "patient{p:05}/study{i}/view1_frontal.jpg",  # CheXpert
        "p10/p{wide}/s{n}/{unique}.jpg",  # MIMIC-CXR
        "{wide}/p{i}.png",
        "{surname}/{i}.png",
        "site{few}/{wide}/{i}.png",
        "{eye}/{wide}.png",
        "week_{i}/{p}.png",
        "2021-0{i}-11_{wide}0.png",
    ],
)
def test_the_subject_is_found_in_the_path(template):
    paths, labels, patients = named(template)
    assert partition(paths, find_subjects(paths, labels).keys) == partition(paths, patients)


@pytest.mark.parametrize(
    "template",
    [
        "img_{n:04}.png",
        "img_{each:04}.png",
        "{label} ({each}).png",
        "{label}.{each}.jpg",
        "{each}_{label}.png",
        "{each}_{short}.png",
        "Tr-{short}_{each:04}.jpg",
        "case{each:03}.png",
        "ISIC_{n:07}.jpg",
        "cam{few}_{each:04}.png",
        "{few}_{each:04}.png",
        "IMG_202001{day}_1{few}{p:02}0{i}.jpg",
        "2020-01-{day}_{few}{n}.jpg",
        "Screenshot 2020-01-{day} at 10.{p:02}.0{i}.png",
        "scan_{n}_1024x768.png",
        "P101{n:04}.JPG",
        "{unique}.png",
        "{unique:.8}.png",
        "{uuid}.png",
        "201{decade}_{n:04}.png",
        "images_{day:03}/{n}.png",
        "{eye}/img_{n}.png",
        "{decade}0x_{n}.png",
        "2020-01-{day}/{n}.png",
    ],
)
def test_ordinary_names_hold_no_subject(template):
    paths, labels, _ = named(template, patients=40)
    assert find_subjects(paths, labels) is None


def test_a_number_in_two_classes_is_one_patient():
    paths = [f"{c}-{4000 + 7 * p}-{i}" for p in range(9) for c in ("CNV", "DME") for i in (1, 2)]
    assert len({*find_subjects(paths, [path[:3] for path in paths]).keys}) == 9


def test_one_patient_with_a_second_image_is_noticed():
    paths = ["3000_2", *(f"{3000 + 3 * p}_1" for p in range(99))]
    assert len({*find_subjects(paths, [""] * 100).keys}) == 99


def test_each_class_may_be_named_in_its_own_way():
    """As in Kermany's chest X-rays."""
    ill = [f"person{p}_{germ}_{p}" for p in range(1, 9) for germ in ("virus", "bacteria")]
    well = [f"{'NORMAL2-' * (p > 104)}IM-{p:04}-{i:04}" for p in range(101, 109) for i in (1, 2)]
    keys = find_subjects(ill + well, ["PNEUMONIA"] * 16 + ["NORMAL"] * 16).keys
    assert partition(range(32), keys) == partition(range(32), [n // 2 for n in range(32)])


@pytest.mark.parametrize("spellings", ["007 7 07 '007", "P-01 p1 P_001 Patient1", "Zoë-3 ZOE3"])
def test_spellings_of_one_identifier_are_one(spellings):
    assert len({*map(identifier, spellings.split())}) == 1


def test_different_identifiers_stay_apart():
    texts = ["1-12", "11-2", "112", "A1", "B1", "1A", "10", "1", "01-001", "01-002", "LIDC-IDRI-3"]
    assert len({*map(identifier, without_views(texts))}) == len(texts)


def manifest(root, header, cells, count=24, name="{n}.png"):
    names = [name.format(n=n, p=n // 2) for n in range(count)]
    write_pictures(root, names)
    rows = [(names[n], "ab"[n // 2 % 2], *cells(n)) for n in range(count)]
    return write_sheet(root / "list.csv", f"path,label,{header}", rows)


@pytest.mark.parametrize(
    ("header", "cells", "groups", "unit"),
    [
        ("patient", lambda n: [f"{n // 2:0{1 + 3 * (n % 2)}}"], 12, "patient"),
        ("patient", lambda n: [f"{n // 2}_{('OD', 'OS')[n % 2]}"], 12, "patient"),
        ("patient", lambda n: [f"{n // 2}_v{n % 2}"], 12, "patient"),
        ("patient", lambda n: [f"{('left', 'right')[n % 2]}_{n // 2}"], 12, "patient"),
        ("study_id,person_id", lambda n: [900 + n, n // 2], 12, "patient"),
        ("patient_id,mrn", lambda n: [n, 70 + n // 2], 12, "patient"),
        ("subject,Patient No.", lambda n: ["chest", n // 2], 12, "patient"),
        ("Patient Age,group,lesion_id", lambda n: [40, "xy"[n % 2], n // 2], 12, "lesion"),
        ("study_id,animal_id,site_id", lambda n: [n, n // 2, n // 4], 12, "group"),
        ("thyroid,Name", lambda n: [n % 11, SURNAMES[n // 2]], 12, "group"),
        ("PatientGUID", lambda n: [n // 2], 12, "patient"),
        ("study_id,mouse", lambda n: [n, f"M{n // 2}"], 12, "group"),
        ("score,pixels", lambda n: [n // 2, n % 11], 24, "image"),
        ("study_id", lambda n: [n // 2], 12, "study"),
        ("study_id", lambda n: [n], 24, "image"),
    ],
)
def test_the_column_that_holds_the_patients_is_chosen(header, cells, groups, unit, tmp_path):
    assert summary(read_dataset(manifest(tmp_path, header, cells)))[1:] == (groups, unit)


def test_patient_columns_that_cross_are_a_question(tmp_path):
    file = manifest(tmp_path, "patient,subject", lambda n: [n // 2, n % 8])
    with pytest.raises(JaxmedError, match="--group-column subject or --group-column patient"):
        read_dataset(file)
    assert summary(read_dataset(file, group_column="patient"))[1] == 12


def test_patients_in_the_paths_unite_a_columns_studies(tmp_path):
    file = manifest(tmp_path, "study_id", lambda n: [n], name="patient{p}/{n}.png")
    assert summary(read_dataset(file))[1:] == (12, "patient")


def test_a_column_of_distinct_values_does_not_silence_the_warning(tmp_path):
    found = jaxmed.inspect(manifest(tmp_path, "serial", lambda n: [n]), group_column="serial")
    assert (found["unit"], found["split_by"]) == ("image", "image")
    assert "If a patient has several images" in found["warnings"][0]


def write_scans(root, tags, name="{n}.dcm"):
    for n in range(12):
        file = root / "ab"[n // 2 % 2] / name.format(n=n, p=700 + n // 2)
        write_dicom(file, texture(n), **{"StudyInstanceUID": f"1.2.3.{n}"} | tags(n))
    return root


@pytest.mark.parametrize(
    ("tags", "name", "expected"),
    [
        (
            lambda n: {"PatientID": f"Calc-Test_P_{n // 2:05}_LEFT_{('CC', 'MLO')[n % 2]}"},
            "{n}",
            (6, "patient"),
        ),
        (lambda n: {"PatientID": f"{n // 2 + 1:0{1 + n % 2}}"}, "{n}", (6, "patient")),
        (lambda n: {"PatientID": "", "StudyInstanceUID": f"1.2.3.{n // 2}"}, "{n}", (6, "study")),
        (lambda n: {"PatientID": ""}, "{n}", (12, "image")),
        (lambda n: {"PatientID": ""}, "patient{p}_{n}", (6, "patient")),
        (lambda n: {"PatientID": "Anonymous"}, "{p}_{n}", (6, "group")),
        (lambda n: {"PatientID": f"X{n}"}, "{p}_{n}", (6, "group")),
    ],
)
def test_headers_give_patients_only_if_they_hold_them(tags, name, expected, tmp_path):
    assert summary(read_dataset(write_scans(tmp_path, tags, name)))[1:] == expected


def test_a_split_by_study_is_called_that(tmp_path):
    found = jaxmed.inspect(write_scans(tmp_path, lambda n: {"StudyInstanceUID": f"1.2.3.{n // 2}"}))
    assert "split by study. If a patient has several studies" in found["warnings"][0]


def test_predictions_are_pooled_by_the_patients_in_the_names(tmp_path):
    write_pictures(tmp_path, [f"{p}_{eye}.png" for p in range(20, 26) for eye in ("left", "right")])
    assert name_patients(list_images(tmp_path)) == [str(20 + n // 2) for n in range(12)]


def test_a_split_and_a_class_in_the_name_are_no_subject():
    """As in Kaggle's brain tumour set."""
    classes = ("glioma", "meningioma", "notumor", "pituitary")
    rows = [
        (f"{c}/{part}-{c[:2]}{batch}_{n:04}.jpg", c)
        for c in classes
        for part in ("Tr", "Te")
        for batch, numbers in (("Tr", range(10)), ("", range(10, 40)))
        for n in numbers
    ]
    assert find_subjects(*zip(*rows, strict=True)) is None


@pytest.mark.parametrize(("label", "groups"), [(lambda n: n // 2, 10), (lambda n: n, 20)])
def test_headers_that_count_a_patients_scans_are_joined_but_a_sites_not(label, groups, tmp_path):
    for n in range(20):
        file = tmp_path / "ab"[label(n) % 2] / f"{n}.dcm"
        write_dicom(file, texture(n), PatientID=f"X{n // 2 + 11}-{n % 2 + 1}")
    assert summary(read_dataset(tmp_path))[1] == groups


def test_a_column_that_counts_a_patients_scans_is_a_question(tmp_path):
    file = manifest(tmp_path, "patient", lambda n: [f"{100 + n // 2}-{n % 2 + 1}"])
    with pytest.raises(JaxmedError, match=r"100-1.*100-2 .* scans of one.*--group-column"):
        read_dataset(file)
    assert summary(read_dataset(file, group_column="patient"))[1] == 24
