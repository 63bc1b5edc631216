import jax
import numpy as np
import pytest
from scipy import special

from jaxmed.ensemble import (
    add_biases,
    fit_biases,
    fit_temperature,
    fit_weights,
    scale_temperature,
)


def test_fitted_weights_recover_the_mixture_that_drew_the_labels(calibrated):
    members = np.stack([calibrated(5000, 4, seed)[1] for seed in range(3)])
    mixture = np.average(members, axis=0, weights=[0.7, 0.3, 0])
    labels = np.random.default_rng(9).multinomial(1, mixture).argmax(axis=1)
    np.testing.assert_allclose(jax.jit(fit_weights)(members, labels), [0.7, 0.3, 0], atol=0.04)


def test_a_fitted_temperature_undoes_overconfidence_but_never_asks_for_certainty(calibrated):
    labels, probabilities = calibrated(5000, 4)
    too_sure = scale_temperature(probabilities, 0.5)
    assert jax.jit(fit_temperature)(too_sure, labels) == pytest.approx(2, rel=0.06)
    all_right = np.tile([0.8, 0.2], (19, 1))
    scaled = scale_temperature(all_right, fit_temperature(all_right, np.zeros(19, int)))
    assert scaled[0, 0] == pytest.approx(0.95, abs=1e-3)


def trained_on_even_classes(counts, sharpness=1.0, lean=0.0):
    """Return labels, what such a model says of them, and the true risk at 4% prevalence."""
    labels = np.repeat([0, 1], counts)
    log_ratio = 1.5 * np.random.default_rng(0).normal(1.5 * labels) - 1.5**2 / 2
    said, true = special.expit([sharpness * log_ratio + lean, log_ratio + special.logit(0.04)])
    return labels, np.c_[1 - said, said], true


@pytest.mark.parametrize("counts", [(4800, 200), (2500, 2500)])
@pytest.mark.parametrize(("sharpness", "lean"), [(1, 0), (2.5, -2)])
def test_calibration_recovers_bayes_rule_at_the_prevalence(counts, sharpness, lean):
    labels, said, true = trained_on_even_classes(counts, sharpness, lean)
    prevalence = np.array([0.96, 0.04])
    temperature = jax.jit(fit_temperature)(said, labels, prevalence)
    scaled = scale_temperature(said, temperature)
    risk = add_biases(scaled, jax.jit(fit_biases)(scaled, labels, prevalence))[:, 1]
    assert temperature == pytest.approx(sharpness, rel=0.1)
    assert np.abs(risk - true).mean() < 0.01


def test_images_that_say_nothing_of_the_biases_leave_half_of_bayes_correction():
    biases = fit_biases(np.array([[1.0, 0], [0, 1.0]]), np.array([0, 1]), np.array([0.96, 0.04]))
    assert biases[1] - biases[0] == pytest.approx(special.logit(0.04) / 2, abs=1e-3)


def test_a_model_that_is_already_at_the_prevalence_stays_near_it_on_few_images():
    labels, _, true = trained_on_even_classes((96, 4))
    biases = fit_biases(np.c_[1 - true, true], labels, np.array([0.96, 0.04]))
    assert add_biases(np.c_[1 - true, true], biases)[:, 1].mean() == pytest.approx(0.04, abs=0.006)


def test_a_class_that_the_validation_images_lack_is_not_handed_their_probability():
    labels = np.arange(600) % 2
    probabilities = np.array([[0.9, 0.09, 0.01], [0.09, 0.9, 0.01]])[labels]
    biases = fit_biases(probabilities, labels, np.full(3, 1 / 3))
    np.testing.assert_allclose(biases, 0, atol=0.01)
