import numpy as np
import pytest
from tiny_members import on_pixels

import jaxmed
from jaxmed import hardware
from jaxmed.data import outer_splits, read_dataset
from jaxmed.data.transforms.scaling import apply_scale, learn_scale
from jaxmed.learning.forecast import input_needs
from jaxmed.learning.untrained import UntrainedModel


@pytest.mark.parametrize(("dtype", "top", "times"), [(np.uint8, 255, 1), (np.uint16, 3000, 3)])
def test_deep_images_are_counted_once_for_each_fold(dtype, top, times, tmp_path, monkeypatch):
    monkeypatch.setenv("JAXMED_CACHE", str(tmp_path))
    images = np.random.default_rng(0).integers(top, size=(24, 8, 8), dtype=dtype)
    dataset, model = read_dataset((images, [0, 1] * 12)), UntrainedModel.of(*on_pixels("quick"))
    first, *others = outer_splits(dataset, 3, 0).values()
    assert input_needs(model, dataset, [first, *others]).disk == 8 * 8 * 3 * 24 * times

    scaled = apply_scale(dataset, learn_scale(dataset, [*first.train, *first.validation]))
    model.input.read(scaled.cases(range(24)))
    assert input_needs(model, dataset, [first, *others]).disk == 8 * 8 * 3 * 24 * (times - 1)


@pytest.mark.parametrize("interface", ["fit", "estimator"])
def test_a_job_that_cannot_fit_in_memory_is_refused_before_it_trains(interface, monkeypatch):
    monkeypatch.setattr(hardware, "free_bytes", lambda: 1000)
    images = np.random.default_rng(0).integers(255, size=(24, 8, 8), dtype=np.uint8)
    data = images, [0, 1] * 12, range(24)
    with pytest.raises(jaxmed.JaxmedError, match=r"a needs about .* of memory"):
        jaxmed.fit(data, on_pixels) if interface == "fit" else jaxmed.Classifier(on_pixels).fit(
            *data
        )
