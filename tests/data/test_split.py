import re
from pathlib import Path

import numpy as np
import pytest

from jaxmed import JaxmedError
from jaxmed.data import Dataset, Record, inner_splits, outer_splits, read_dataset, split_dataset


def make_dataset(labels, patients=None, folds=None, copies=None, splits=None):
    columns = [[""] * len(labels) if c is None else c for c in (labels, patients, folds, splits)]
    records = [Record(Path(), "", *map(str, row)) for row in zip(*columns, strict=True)]
    copies = np.arange(len(labels)) if copies is None else np.array(copies)
    return Dataset(records, tuple("abcdef"[: max(labels) + 1]), np.array(labels), copies)


def parts(split):
    return split.train, split.validation, split.test


@pytest.mark.parametrize("seed", range(40))
def test_any_split_is_complete_and_keeps_patients_whole(seed):
    rng = np.random.default_rng(seed)
    classes = rng.integers(2, 7)
    diagnoses = np.repeat(np.arange(classes), rng.integers(3, 30, classes))
    patients = np.repeat(np.arange(len(diagnoses)), rng.integers(1, 20, len(diagnoses)))
    mixed = rng.random(len(patients)) < rng.choice([0, 0.05])
    labels = np.where(mixed, rng.integers(classes, size=len(patients)), diagnoses[patients])
    split = split_dataset(make_dataset(labels, patients), seed)
    assert sorted(np.concatenate(parts(split))) == list(range(len(labels)))
    assert sum(len(set(patients[part])) for part in parts(split)) == len(diagnoses)
    assert all(set(labels[part]) == set(labels) for part in parts(split))


@pytest.mark.parametrize("seed", range(200))
def test_any_data_is_split_without_a_leak_or_a_class_is_named(seed):
    rng = np.random.default_rng(seed)
    count, classes = rng.integers(6, 60), rng.integers(2, 5)
    labels = np.append(np.arange(classes), rng.integers(classes, size=count - classes))
    patients = rng.integers(rng.integers(2, 3 * count), size=count)
    copies = np.where(rng.random(count) < 0.1, rng.integers(count, size=count), np.arange(count))
    given = rng.choice(["train"] * 4 + ["validation", "test"], count) if seed % 2 else None
    if seed % 2:
        given[:2] = "train", "test"
    try:
        split = split_dataset(make_dataset(labels, patients, None, copies, given), seed)
    except JaxmedError as error:
        message = str(error)
    else:
        assert sorted(np.concatenate([*parts(split), split.left_out])) == list(range(count))
        assert set(labels[split.train]) == set(labels)
        for key in (patients, copies):
            sides = [set(key[part]) for part in parts(split)]
            assert sum(map(len, sides)) == len(set.union(*sides))
        if given is None:
            assert not len(split.left_out)
        else:
            assert split.test.tolist() == np.flatnonzero(given == "test").tolist()
        return
    assert re.match("class '[a-d]' has too few patients", message)


def test_a_given_split_loses_only_its_training_side_leaks():
    given = ["train"] * 5 + ["validation"] * 3 + ["test"] * 2
    patients = [0, 1, 8, 5, 4, 5, 6, 9, 8, 9]
    split = split_dataset(make_dataset([0, 1] * 5, patients, splits=given), 0)
    assert [part.tolist() for part in parts(split)] == [[0, 1, 4], [5, 6], [8, 9]]
    assert split.left_out.tolist() == [2, 3, 7]


def test_of_two_given_parts_the_held_out_one_is_the_test_set():
    split = split_dataset(make_dataset([0, 1] * 5, splits=["validation"] * 2 + ["train"] * 8), 0)
    assert (split.test.tolist(), len(split.validation), len(split.train)) == ([0, 1], 2, 6)


def test_a_named_test_set_replaces_the_first_fold():
    split = split_dataset(make_dataset([0, 1] * 5, folds=[*"1122334455"]), 0, np.array([4, 5]))
    assert sorted([*split.train, *split.validation]) == [0, 1, 2, 3, 6, 7, 8, 9]


def test_each_class_is_split_80_10_10():
    labels = np.repeat([0, 1], [900, 100])
    counts = [
        np.bincount(labels[part]).tolist() for part in parts(split_dataset(make_dataset(labels), 0))
    ]
    assert counts == [[720, 80], [90, 10], [90, 10]]


def test_identical_images_stay_on_one_side():
    digests = np.arange(200) // 4
    split = split_dataset(make_dataset(digests % 2, copies=digests), 0)
    assert sum(len(set(digests[part])) for part in parts(split)) == 50


def test_the_first_fold_is_the_test_set_and_what_leaks_into_it_is_left_out():
    patients = [0, 1, 0, *range(3, 12)]
    digests = [0, 1, 2, 1, *range(4, 12)]
    folds = ["2", "2.0"] + ["10"] * 10
    split = split_dataset(make_dataset([0, 1] * 6, patients, folds, digests), 0)
    assert (split.test.tolist(), split.left_out.tolist()) == ([0, 1], [2, 3])
    assert sorted([*split.train, *split.validation]) == list(range(4, 12))


def test_a_first_fold_that_holds_most_images_is_refused():
    with pytest.raises(JaxmedError, match="first fold, 0, is the test set but holds 80%"):
        split_dataset(make_dataset([0, 1] * 5, folds=[*"0000000011"]), 0)


def test_a_class_with_too_few_patients_is_named():
    with pytest.raises(JaxmedError, match="class 'b' has too few patients"):
        split_dataset(make_dataset([0, 0, 0, 1, 1, 1], [1, 2, 3, 4, 5, 5]), 0)


@pytest.mark.parametrize("manifest", ["herlev/seven-class.csv", "brain-mri/labels.csv"])
def test_the_real_sets_keep_their_first_fold(manifest, real_data):
    dataset = read_dataset(real_data / manifest)
    split = split_dataset(dataset, 0)
    groups = np.array([record.group for record in dataset.records])
    assert len(set(dataset.groups)) == len(set(groups))  # No duplicate links two patients.
    assert split.test.tolist() == [i for i, r in enumerate(dataset.records) if r.fold == "1"]
    assert sum(len(set(groups[part])) for part in parts(split)) == len(set(groups))


@pytest.mark.parametrize("seed", range(30))
def test_folds_test_every_image_once_and_no_inner_fold_sees_the_test(seed):
    rng = np.random.default_rng(seed)
    count, classes = int(rng.integers(2, 7)), rng.integers(2, 5)
    diagnoses = np.repeat(np.arange(classes), rng.integers(count + 2, 30, classes))
    patients = np.repeat(np.arange(len(diagnoses)), rng.integers(1, 12, len(diagnoses)))
    dataset = make_dataset(diagnoses[patients], patients)
    outer = outer_splits(dataset, count, seed).values()
    assert sorted(np.concatenate([split.test for split in outer])) == list(range(len(patients)))
    sizes = np.array(
        [np.bincount(dataset.labels[split.test], minlength=classes) for split in outer]
    )
    assert np.ptp(sizes, axis=0).max() <= 11  # No more than the largest patient.
    for split in outer:
        inner = inner_splits(dataset, split, 4, seed)
        validated = np.concatenate([fold.validation for fold in inner])
        assert sorted([*validated, *split.test]) == list(range(len(patients)))
        for fold in inner:
            assert sum(len(set(patients[part])) for part in parts(fold)) == len(diagnoses)
            assert len(set(dataset.labels[fold.train])) == classes
