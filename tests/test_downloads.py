"""Public sets as they are downloaded: split folders, several sheets and second copies."""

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
