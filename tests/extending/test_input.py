"""An input from outside the package: the mean of each colour."""

import jax
import numpy as np
import pytest

import jaxmed
from jaxmed.data import read_image
from jaxmed.learning import INPUTS, Input
from jaxmed.recipes import Member
from jaxmed.training import Stage


class MeanColour(Input):
    def load(self, case):
        return read_image(case.images[0], self.architecture.image_size)

    def __call__(self, pixels, views):
        return pixels.mean(axis=(1, 2))[:, None]


def recipe(budget):
    head = {"network": "dense-head", "fixed": {"units": 8, "learning_rate": 0.05}}
    return [Member(name="a", input="colour", image_size=8, **head, stages=(Stage(10),))]


def test_a_network_learns_from_it_and_predicts_through_it(tmp_path, monkeypatch):
    monkeypatch.setitem(INPUTS, "colour", MeanColour)
    labels = np.arange(60) % 3
    images = np.random.default_rng(0).integers(150, size=(60, 16, 16, 3), dtype=np.uint8)
    images[np.arange(60), ..., labels] += 60
    fitted = jaxmed.fit(images[:51], recipe, labels=labels[:51], out=tmp_path / "run")
    assert fitted.metrics["accuracy"] == 1
    assert fitted.members["a"].shape == (3,)

    loaded = jaxmed.load(tmp_path / "run")
    assert loaded.predict(images[51:]).tolist() == labels[51:].tolist()
    pure = jax.jit(loaded.ensemble_)(loaded.ensemble_.load(images[51:]))
    np.testing.assert_allclose(pure, fitted.predict_proba(images[51:]), atol=1e-6)
    assert loaded.explain(images[0], 0) == {}  # A mean has no places.


def test_an_input_without_a_view_axis_is_refused(monkeypatch):
    monkeypatch.setitem(INPUTS, "colour", MeanColour)
    monkeypatch.setattr(MeanColour, "__call__", lambda _, pixels, views: pixels.mean(axis=(1, 2)))
    images = np.random.default_rng(0).integers(256, size=(30, 8, 8), dtype=np.uint8)
    with pytest.raises(jaxmed.JaxmedError, match=r"MeanColour must return \[case, view, ...\]"):
        jaxmed.fit(images, recipe, labels=np.arange(30) % 3)
