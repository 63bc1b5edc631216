from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import jaxmed
from jaxmed.data.phantoms import draw_patient
from jaxmed.learning.inputs import TrunkFeatures
from jaxmed.models import grad_cam, mark
from jaxmed.recipes import RECIPES, frozen
from jaxmed.training import Stage


def phantom(label, patient):
    return draw_patient(label, 3, np.random.default_rng(patient))[1]


def test_under_average_pooling_it_is_the_class_activation_map():
    maps, weights = jax.random.normal(jax.random.key(0), (1, 4, 4, 5)), jnp.arange(5.0)
    cam = grad_cam(lambda: (mark(maps).mean(axis=(1, 2)) @ weights)[0], 4)
    np.testing.assert_allclose(cam, maps @ weights, atol=1e-5)


@pytest.fixture(scope="module")
def classifier():
    """A head on a trunk's output, one on its patches, and one on middle layers."""

    def recipe(budget):
        _, patches, levels = (replace(one, image_size=112) for one in RECIPES["auto"](budget))
        plain = {"space": {}, "inner_folds": 1, "stages": (Stage(25),)}
        return tuple(
            replace(member, **plain, fixed={**fixed, "batch_size": 16})
            for member, fixed in [
                (frozen("mobilenetv2", budget), {"units": 32}),
                (patches, {}),
                (levels, {"units": 32}),
            ]
        )

    labels = ["healthy", "solid"] * 60
    images = [phantom(label, number) for number, label in enumerate(labels)]
    return jaxmed.fit(images, recipe, labels=labels, budget="quick")


def test_grad_cam_finds_the_phantoms_lesion(classifier):
    hits = []
    for patient in range(1000, 1010):
        image = phantom("solid", patient)
        lesion = gaussian_filter(image.astype(float) - phantom("healthy", patient), 6)
        maps = classifier.explain(image, "solid")
        peaks = (np.unravel_index(heat.argmax(), heat.shape) for heat in maps.values())
        places = (((np.array(peak) + 0.5) * len(image) / 56).astype(int) for peak in peaks)
        hits.append([lesion[*place] > 0.25 * lesion.max() for place in places])
    assert len(maps) == 4
    ensemble, *members = np.mean(hits, axis=0)
    assert ensemble >= 0.8
    assert min(members) >= 0.4  # Chance is under 0.1.


def test_each_trunk_runs_once_for_all_the_members_that_read_it(classifier, monkeypatch):
    loads, load = [], TrunkFeatures.load
    monkeypatch.setattr(TrunkFeatures, "load", lambda *a: loads.append(a[0].trunk.name) or load(*a))
    classifier.explain(phantom("solid", 0), "solid")
    assert sorted(loads) == ["densenet121", "dinov2-s", "mobilenetv2"]
