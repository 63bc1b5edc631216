import pickle
import subprocess
import sys

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GroupKFold, cross_val_score

import jaxmed
from jaxmed.pipeline.job import Job
from jaxmed.recipes import Member
from jaxmed.training import Stage

LABELS, PATIENTS = np.tile([10, 10, -3, -3, 2, 2], 12), np.arange(72) // 2
IMAGES = np.random.default_rng(0).integers(100, size=(72, 8, 8, 3), dtype=np.uint8)
IMAGES[np.arange(72), ..., PATIENTS % 3] += 150


def on_pixels(budget):
    fixed = {"units": 8, "learning_rate": 0.01}
    return [Member(name="a", network="dense-head", image_size=8, fixed=fixed, stages=(Stage(8),))]


def test_it_cross_validates_with_groups_and_labels_of_any_kind(monkeypatch):
    splits, fit = [], Job.fit
    monkeypatch.setattr(
        Job, "fit", lambda job, split, journal: splits.append(split) or fit(job, split, journal)
    )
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
    assert classifier.fit(IMAGES, LABELS) is classifier
    assert classifier.classes_.tolist() == [-3, 2, 10]
    assert classifier.score(IMAGES, LABELS) > 0.95
    fresh = clone(classifier).set_params(seed=2)
    assert (fresh.recipe, fresh.seed, hasattr(fresh, "classes_")) == (on_pixels, 2, False)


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
for module in pkgutil.walk_packages(jaxmed.__path__, "jaxmed."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)
assert before[0].items() <= jax.config.values.items()
assert before[1] == {k: v for k, v in os.environ.items() if "JAX" in k or "XLA" in k}
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
