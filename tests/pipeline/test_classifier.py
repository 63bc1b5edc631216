import pickle
import subprocess
import sys

import numpy as np
import pytest
import sklearn
from drawing import make_dicom
from PIL import Image
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from tiny_members import on_pixels

import jaxmed
from jaxmed import JaxmedError
from jaxmed.data.sources.given_labels import given_labels
from jaxmed.pipeline.job import Job
from jaxmed.pipeline.predicting import write_predictions
from jaxmed.report import read_csv

LABELS, PATIENTS = np.tile([10, 10, -3, -3, 2, 2], 12), np.arange(72) // 2
IMAGES = np.random.default_rng(0).integers(100, size=(72, 8, 8, 3), dtype=np.uint8)
IMAGES[np.arange(72), ..., PATIENTS % 3] += 150


@pytest.fixture
def splits(monkeypatch):
    """The split of each fit, as it happens."""
    splits, fit = [], Job.fit
    monkeypatch.setattr(
        Job, "fit", lambda job, split, journal: splits.append(split) or fit(job, split, journal)
    )
    return splits


@pytest.fixture(scope="module")
def numbered(tmp_path_factory):
    """A classifier of integer labels, and the folder that it was saved in."""
    folder = tmp_path_factory.mktemp("numbered")
    return jaxmed.fit((IMAGES, LABELS, PATIENTS), on_pixels, out=folder), folder


def test_it_cross_validates_with_groups_and_labels_of_any_kind(splits):
    scores = cross_val_score(
        jaxmed.Classifier(on_pixels),
        IMAGES,
        LABELS,
        groups=PATIENTS,
        cv=GroupKFold(2),
        params={"groups": PATIENTS},
        scoring="roc_auc_ovr",
        error_score="raise",
    )
    assert scores.min() > 0.95
    for split in splits:
        assert len(split.train) + len(split.validation) == 36
        assert not {*split.train // 2} & {*split.validation // 2}


def test_it_follows_the_conventions():
    classifier = jaxmed.Classifier(on_pixels, seed=1)
    with pytest.raises(NotFittedError):
        classifier.predict(IMAGES)
    assert is_classifier(classifier)
    with pytest.warns(UserWarning, match="no groups"):
        assert classifier.fit(X=IMAGES, y=LABELS) is classifier
    assert classifier.classes_.tolist() == [-3, 2, 10]
    assert classifier.score(X=IMAGES, y=LABELS) > 0.95
    fresh = clone(classifier).set_params(seed=2)
    assert (fresh.recipe, fresh.seed, hasattr(fresh, "classes_")) == (on_pixels, 2, False)


def test_a_grid_search_hands_its_groups_on_under_metadata_routing(splits):
    search = GridSearchCV(jaxmed.Classifier(on_pixels), {"seed": [0]}, cv=GroupKFold(2))
    with sklearn.config_context(enable_metadata_routing=True):
        search.fit(IMAGES, LABELS, groups=PATIENTS)
    assert [len(np.unique(split.groups)) for split in splits] == [18, 18, 36]


def test_without_routing_a_grid_search_is_told_how_to_hand_them_on():
    search = GridSearchCV(jaxmed.Classifier(on_pixels), {"seed": [0]}, cv=GroupKFold(2))
    with pytest.warns(UserWarning, match="no groups.*enable_metadata_routing"):
        search.set_params(refit=False).fit(IMAGES, LABELS, groups=PATIENTS)


@pytest.mark.parametrize("label", [-3, 2, 10])
def test_a_class_of_blank_tiles_is_refused_by_name(label):
    images = np.where((label == LABELS)[:, None, None, None], np.uint8(255), IMAGES)
    with pytest.raises(JaxmedError, match=f"no usable image has the label {label}.*blank"):
        jaxmed.Classifier(on_pixels).fit(images, LABELS, PATIENTS)


def test_integer_labels_come_back_as_integers_even_from_the_folder(numbered):
    for classifier in (numbered[0], jaxmed.load(numbered[1])):
        assert classifier.predict(IMAGES).tolist() == LABELS.tolist()
    assert numbered[0].explain(IMAGES[0], np.int64(-3))["ensemble"].max() <= 1
    assert numbered[0].predict_proba([]).shape == (0, 3)


@pytest.mark.parametrize(
    ("data", "labels", "classes", "expected"),
    [
        (([], np.array([True, False])), None, ["False", "True"], [False, True]),
        ([], np.array([[2.0], [0.5], [np.nan]]), ["2", "0.5"], [2.0, 0.5]),
        ("blood.npz", None, ["0", "1"], [0, 1]),
        (([], ["0", "1"]), None, ["0", "1"], None),
        (([], [0, 1]), None, ["0", "renamed"], None),
        ("labels.csv", None, ["0", "1"], None),
    ],
)
def test_labels_keep_the_type_that_they_were_given_in(data, labels, classes, expected):
    assert repr(given_labels(data, labels, classes)) == repr(expected)


def test_a_prediction_has_a_row_for_each_input_in_its_order(numbered, tmp_path):
    names = ["z.png", "series/1.png", "z_mask.png", "dose.dcm", "a.png", "z.png"]
    images = [0, 2, 4, None, 8, 0]
    (tmp_path / "series").mkdir()
    for name, image in zip(names, images, strict=True):
        if image is not None:
            Image.fromarray(IMAGES[image]).save(tmp_path / name)
    report = make_dicom(IMAGES[0, ..., 0], SOPClassUID="1.2.840.10008.5.1.4.1.1.88.67")
    del report.PixelData, report.Rows, report.Columns
    report.save_as(tmp_path / "dose.dcm", enforce_file_format=True)
    rows = [name.removesuffix("/1.png") for name in names]
    (manifest := tmp_path / "new.csv").write_text("\n".join(["path", *rows]))

    classifier = numbered[0]
    expected = np.insert(classifier.predict_proba(IMAGES[[0, 2, 4, 8, 0]]), 3, np.nan, axis=0)
    for inputs in (manifest, [tmp_path / row for row in rows]):
        with pytest.warns(UserWarning, match="dose.dcm"):
            np.testing.assert_allclose(classifier.predict_proba(inputs), expected, atol=1e-6)
        assert [(row["path"], row["predicted"]) for row in classifier.predict_table(inputs)] == [
            (str(tmp_path / name), None if image is None else LABELS[image])
            for name, image in zip(names, images, strict=True)
        ]
        with pytest.raises(JaxmedError, match=r"dose\.dcm"):
            classifier.predict(inputs)
    write_predictions(numbered[1], [manifest], tmp_path / "out.csv")
    assert [row["predicted"] for row in read_csv(tmp_path / "out.csv")] == [
        "" if image is None else str(LABELS[image]) for image in images
    ]


def test_progress_may_be_a_flag(numbered, capsys):
    jaxmed.fit((IMAGES, LABELS, PATIENTS), on_pixels, progress=True)
    assert "72 images in 3 classes" in capsys.readouterr().err
    assert len(numbered[0].predict(IMAGES, progress=False)) == 72
    assert capsys.readouterr() == ("", "")
    with pytest.raises(JaxmedError, match="progress must be"):
        numbered[0].predict(IMAGES, progress="yes")


def test_a_loaded_run_is_a_fitted_estimator_that_pickles(fitted):
    classifier = jaxmed.load(fitted[1])
    assert classifier.classes_.tolist() == [*classifier.classes]
    assert clone(classifier).config == fitted[1] / "settings.toml"
    expected = classifier.predict_proba(IMAGES[:2])
    copy = pickle.loads(pickle.dumps(classifier))
    np.testing.assert_array_equal(copy.predict_proba(IMAGES[:2]), expected)


def test_importing_all_of_it_changes_no_setting_and_prints_nothing():
    code = """
import importlib, os, pkgutil, jax
before = dict(jax.config.values), {k: v for k, v in os.environ.items() if "JAX" in k or "XLA" in k}
import jaxmed
from jaxmed import JaxmedError
from jaxmed.pipeline.predicting import write_predictions
for module in pkgutil.walk_packages(jaxmed.__path__, "jaxmed."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)
assert before[0].items() <= jax.config.values.items()
assert before[1] == {k: v for k, v in os.environ.items() if "JAX" in k or "XLA" in k}
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
