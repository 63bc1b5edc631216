from pathlib import Path

import numpy as np
import pytest

from jaxmed import JaxmedError
from jaxmed.data import Dataset, Record, read_dataset, split_dataset


def make_dataset(labels, patients=None, folds=None, digests=None):
    blank = [""] * len(labels)
    columns = zip(labels, blank if patients is None else patients, folds or blank, strict=True)
    records = [Record(Path(), "", *map(str, row)) for row in columns]
    digests = [f"pixels{i}" for i in digests or range(len(labels))]
    return Dataset(records, digests, tuple("abcdef"[: max(labels) + 1]), np.array(labels))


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


def test_each_class_is_split_80_10_10():
    labels = np.repeat([0, 1], [900, 100])
    counts = [
        np.bincount(labels[part]).tolist() for part in parts(split_dataset(make_dataset(labels), 0))
    ]
    assert counts == [[720, 80], [90, 10], [90, 10]]


def test_identical_images_stay_on_one_side():
    digests = np.arange(200) // 4
    split = split_dataset(make_dataset(digests % 2, digests=list(digests)), 0)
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
    assert split.test.tolist() == [i for i, r in enumerate(dataset.records) if r.fold == "1"]
    assert sum(len(set(groups[part])) for part in parts(split)) == len(set(groups))
