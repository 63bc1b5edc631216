"""A learner from outside the package: the nearest class mean, which needs no gradient."""

import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.neighbors import NearestCentroid

import jaxmed
from jaxmed.learning import LEARNERS, Fitted, Learner
from jaxmed.recipes import Member


class NearestMean(Learner):
    def fit(self, member, folds, target, key, context):
        def means(examples):
            inputs = examples.inputs[np.arange(len(examples.labels))][:, 0]
            classes = range(len(target.outputs))
            return np.stack([inputs[examples.labels == label].mean(axis=0) for label in classes])

        return Fitted([{"means": means(fold.training).astype(np.float32)} for fold in folds])

    def logits(self, architecture, target, parameters, inputs):
        gaps = jnp.square(inputs[:, None] - parameters["means"])
        return -gaps.reshape(*gaps.shape[:2], -1).mean(axis=-1) / architecture.fixed["variance"]


def recipe(budget):
    return [Member(name="a", learner="nearest", image_size=8, fixed={"variance": 100})]


def test_it_sees_only_training_rows_and_is_saved_and_repeated(tmp_path, monkeypatch, read_rows):
    monkeypatch.setitem(LEARNERS, "nearest", NearestMean)
    labels, run = np.arange(60) % 3, tmp_path / "run"
    images = np.random.default_rng(0).integers(150, size=(60, 8, 8, 3), dtype=np.uint8)
    images[np.arange(60), ..., labels] += 60
    fitted = jaxmed.fit(images, recipe, labels=labels, out=run)
    assert fitted.metrics["accuracy"] == 1

    train = np.array([row["split"] == "train" for row in read_rows(run / "split.csv")])
    expected = NearestCentroid().fit(images[train].reshape(train.sum(), -1) * 1.0, labels[train])
    loaded = jaxmed.load(run)
    (parameters,) = loaded.members["a"].fitted.parameters
    np.testing.assert_allclose(parameters["means"].reshape(3, -1), expected.centroids_, rtol=1e-6)
    again = jaxmed.fit(images, labels=labels, config=run / "settings.toml")
    np.testing.assert_array_equal(loaded.predict_proba(images), again.predict_proba(images))


@pytest.mark.parametrize(
    ("method", "wrong", "cause"),
    [
        ("logits", lambda *given: jnp.full((len(given[-1]), 3), jnp.nan), "a put out NaN"),
        ("logits", lambda *given: jnp.zeros((len(given[-1]), 2)), r"shape \(16, 3\), not"),
        ("fit", lambda *_: Fitted([]), "parameters for each of 1 folds, not 0"),
    ],
)
def test_a_mistake_in_it_is_never_taken_for_an_answer(method, wrong, cause, monkeypatch):
    monkeypatch.setitem(LEARNERS, "nearest", NearestMean)
    monkeypatch.setattr(NearestMean, method, wrong)
    images = np.random.default_rng(0).integers(256, size=(30, 8, 8), dtype=np.uint8)
    with pytest.raises(jaxmed.JaxmedError, match=cause):
        jaxmed.fit(images, recipe, labels=np.arange(30) % 3)
