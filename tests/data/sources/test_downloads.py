"""Public sets as they are downloaded: split folders, several sheets and second copies."""

import shutil

import pytest
from studies import write_pictures, write_sheet

from jaxmed import JaxmedError
from jaxmed.data import read_dataset

SPLIT = ["train"] * 8 + ["test"] * 4


def download(root, train="train", test="test"):
    """Write eight training and four test images, and return each one's name and label."""
    write_pictures(root, [f"{train if n < 8 else test}/x{n:02}.png" for n in range(12)])
    return [(f"x{n:02}", "ab"[n % 2]) for n in range(12)]


def splits(dataset):
    return [r.split for r in sorted(dataset.records, key=lambda r: r.name.rpartition("/")[2])]


@pytest.mark.parametrize("folders", ["train test", "Task3_Training_Input all/Task3_Test_Input"])
@pytest.mark.parametrize("way", ["manifest", "named", "found"])
def test_split_folders_count_when_a_sheet_has_the_labels(folders, way, tmp_path):
    sheet = write_sheet(tmp_path / "list.csv", "image,label", download(tmp_path, *folders.split()))
    data = sheet if way == "manifest" else tmp_path
    assert splits(read_dataset(data, labels=sheet if way == "named" else None)) == SPLIT


def test_a_sheets_own_folds_outweigh_the_folders(tmp_path):
    rows = [(*row, n % 3) for n, row in enumerate(download(tmp_path))]
    assert not any(splits(read_dataset(write_sheet(tmp_path / "l.csv", "image,label,fold", rows))))


def test_folders_that_mention_a_split_are_no_classes(tmp_path):
    folders = {"train": "a. Training Set", "test": "b. Testing Set"}
    write_pictures(
        tmp_path, [f"{folders[s]}/{'ab'[n % 2]}/x{n:02}.png" for n, s in enumerate(SPLIT)]
    )
    dataset = read_dataset(tmp_path)
    assert (dataset.classes, splits(dataset)) == (("a", "b"), SPLIT)


def test_classes_may_mention_a_test(tmp_path):
    write_pictures(tmp_path, ["test_negative/1.png", "test_positive/2.png"])
    assert read_dataset(tmp_path).classes == ("test_negative", "test_positive")


def test_an_unlabelled_test_folder_points_to_the_training_folder(tmp_path):
    write_pictures(tmp_path, ["train/a/1.png", "train/b/2.png", "test1/3.png"])
    with pytest.raises(JaxmedError, match="give the training folder as DATA"):
        read_dataset(tmp_path)


def test_a_sheet_for_each_part_is_one_study(tmp_path):
    rows = download(tmp_path, "images", "images")
    write_sheet(tmp_path / "trainLabels.csv", "image,label", [*rows[:8], ("lost", "a")])
    write_sheet(tmp_path / "test_labels.csv", "image,label", rows[8:])
    dataset = read_dataset(tmp_path)
    assert splits(dataset) == SPLIT
    assert dataset.rows == {"read": 13, "used": 12, "skipped": 1}
    assert [*dataset.skipped] == [("trainLabels.csv line 10", "a row with no images")]


def test_a_sample_submission_has_no_labels(tmp_path):
    rows = download(tmp_path)
    write_sheet(tmp_path / "train.csv", "image,label", rows[:8])
    write_sheet(tmp_path / "sampleSubmission.csv", "image,label", rows[8:])
    assert len(read_dataset(tmp_path)) == 8


@pytest.mark.parametrize("header", ["image,diagnosis,target", "image,Edema,Fracture"])
def test_a_lesser_sheet_does_not_stand_in_for_the_main_one(header, tmp_path):
    rows = download(tmp_path)
    cells = [(*row, n % 3) for n, row in enumerate(rows[:8])]
    write_sheet(tmp_path / "train.csv", header, cells)
    write_sheet(tmp_path / "test.csv", "image,label", rows[8:])
    with pytest.raises(JaxmedError, match=r"train.csv.*--label-column"):
        read_dataset(tmp_path)


@pytest.mark.parametrize("is_named", [False, True])
def test_a_second_sheet_may_have_the_groups(is_named, tmp_path):
    """As in ISIC 2019."""
    rows = download(tmp_path, "images", "images")
    sheet = write_sheet(tmp_path / "truth.csv", "image,label", rows)
    lesions = [(name, f"L{n % 6}") for n, (name, _) in enumerate(rows)]
    write_sheet(tmp_path / "metadata.csv", "image,lesion_id", lesions)
    dataset = read_dataset(tmp_path, labels=sheet if is_named else None)
    assert [record.group for record in dataset.records] == [lesion for _, lesion in lesions]


def test_a_sheet_beside_class_folders_gives_the_split(tmp_path):
    names = [f"{'ab'[n % 2]}/x{n:02}.png" for n in range(12)]
    write_pictures(tmp_path, names)
    write_sheet(tmp_path / "about.csv", "path,split", zip(names, SPLIT, strict=True))
    assert splits(read_dataset(tmp_path)) == SPLIT


@pytest.mark.parametrize("template", ["{c}/{n}.png", "{s}/{c}/{n}.png", "90{p}7/{y}/{n}.png"])
def test_a_copy_of_the_whole_inside_itself_is_skipped(template, tmp_path):
    fields = [{"c": "ab"[n % 2], "y": n % 2, "p": n // 2, "s": s} for n, s in enumerate(SPLIT)]
    write_pictures(tmp_path / "set", [template.format(n=n, **f) for n, f in enumerate(fields)])
    alone = read_dataset(tmp_path / "set")
    shutil.copytree(tmp_path / "set", tmp_path / "copy").rename(tmp_path / "set/again")
    dataset = read_dataset(tmp_path / "set")
    assert [r[1:] for r in dataset.records] == [r[1:] for r in alone.records]
    assert len(dataset.skipped) == 12


def test_subtypes_are_a_question_and_no_patients(tmp_path):
    """As in LC25000."""
    kinds = [(organ, kind) for organ in ("colon", "lung") for kind in ("aca", "n")]
    write_pictures(tmp_path, [f"{o}_sets/{o}_{k}/{n}.png" for o, k in kinds for n in range(3)])
    with pytest.raises(JaxmedError, match="--class-level 1 or --class-level 2"):
        read_dataset(tmp_path)
    for level, classes in (1, 2), (2, 4):
        dataset = read_dataset(tmp_path, class_level=level)
        assert (len(dataset.classes), dataset.unit) == (classes, "image")


def test_one_option_leaves_out_every_list_of_findings(tmp_path):
    """As ChestX-ray14 needs."""
    labels = ["a", "b", "a|b", "b|a"] * 3
    rows = [(name, label) for (name, _), label in zip(download(tmp_path), labels, strict=True)]
    sheet = write_sheet(tmp_path / "list.csv", "image,label", rows)
    with pytest.raises(JaxmedError, match=r"out with --rename '\*\|\*='"):
        read_dataset(sheet)
    assert read_dataset(sheet, rename={"*|*": ""}).classes == ("a", "b")


def test_a_run_inside_the_folder_is_not_read_as_its_sheet(tmp_path):
    names = [f"{'ab'[n % 2]}/{n}.png" for n in range(6)]
    write_pictures(tmp_path, names)
    write_sheet(tmp_path / "runs/one/split.csv", "path,label", [(name, "a") for name in names])
    (tmp_path / "runs/one/run.json").write_text("{}")
    assert read_dataset(tmp_path).labels.tolist() == [0, 0, 0, 1, 1, 1]
