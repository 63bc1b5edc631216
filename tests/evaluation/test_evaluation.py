import jax
import numpy as np
import pytest
from scipy import special, stats
from sklearn import metrics
from sklearn.calibration import calibration_curve

from jaxmed import JaxmedError
from jaxmed.ensemble import (
    add_biases,
    fit_biases,
    fit_temperature,
    fit_weights,
    hard_vote,
    scale_temperature,
    soft_vote,
)
from jaxmed.evaluation import (
    curves,
    label_patients,
    paired_test,
    pool_patients,
    score,
    score_call,
    youden_threshold,
)
from jaxmed.report.numbers import span


def score_calls(labels, predicted, groups, classes):
    return score(labels, np.eye(len(classes))[predicted], groups, classes)


def calibrated(count, classes, seed=0):
    """Return labels that are drawn from their probabilities."""
    rng = np.random.default_rng(seed)
    probabilities = rng.dirichlet(np.full(classes, 0.6), count)
    return rng.multinomial(1, probabilities).argmax(axis=1), probabilities


def test_metrics_match_scikit_learn():
    rng = np.random.default_rng(0)
    labels = rng.integers(4, size=300)
    predicted = np.where(rng.random(300) < 0.6, labels, rng.integers(4, size=300))
    scores = score_calls(labels, predicted, np.arange(300), "abcd")
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        labels, predicted, average=None
    )
    against_rest = [(labels == c, predicted == c) for c in range(4)]
    expected = {
        "precision": precision,
        "sensitivity": recall,
        "f1": f1,
        "specificity": [metrics.recall_score(*pair, pos_label=False) for pair in against_rest],
        "accuracy": [metrics.accuracy_score(*pair) for pair in against_rest],
    }
    for name, values in expected.items():
        assert [scores["classes"][c][name] for c in "abcd"] == pytest.approx(values)
        assert scores["macro_accuracy" if name == "accuracy" else name] == pytest.approx(
            np.mean(values)
        )
    assert scores["accuracy"] == pytest.approx(metrics.accuracy_score(labels, predicted))
    assert scores["confusion"] == metrics.confusion_matrix(labels, predicted).tolist()


def test_an_undefined_metric_is_none():
    scores = score_calls(np.array([0, 0, 1]), np.array([0, 0, 0]), np.arange(3), "abc")
    assert scores["classes"]["b"]["precision"] is None
    assert scores["classes"]["c"]["sensitivity"] is None
    assert scores["sensitivity"] == 0.5


def test_independent_images_get_about_the_exact_binomial_interval():
    labels = np.arange(200) % 2
    predicted = np.where(np.arange(200) < 160, labels, 1 - labels)
    interval = score_calls(labels, predicted, np.arange(200), "ab")["intervals"]["accuracy"]
    assert interval == pytest.approx(stats.binomtest(160, 200).proportion_ci(), abs=0.004)


def test_a_perfect_score_on_few_patients_keeps_a_wide_interval():
    groups = np.repeat(np.arange(8), 50)
    low, high = score_calls(groups % 2, groups % 2, groups, "ab")["intervals"]["accuracy"]
    assert 0.4 < low < 0.7
    assert high == 1


def test_intervals_cover_the_truth_when_a_patients_images_agree():
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        groups = np.repeat(np.arange(30), rng.integers(3, 25, 30))
        right = rng.random(len(groups)) < rng.beta(0.85, 0.15, 30)[groups]
        labels = groups % 2
        scores = score_calls(labels, np.where(right, labels, 1 - labels), groups, "ab")
        low, high = scores["intervals"]["accuracy"]
        covered.append(low <= 0.85 <= high)
    assert 0.92 <= np.mean(covered) < 1


def test_intervals_cover_the_truth_when_a_class_is_rare():
    rng, labels, covered = np.random.default_rng(0), np.repeat([0, 1], [100, 3]), []
    for _ in range(200):
        right = rng.random(103) < np.where(labels, 0.7, 0.97)
        scores = score_calls(labels, np.where(right, labels, 1 - labels), np.arange(103), "ab")
        low, high = scores["intervals"]["sensitivity"]
        covered.append(low <= (0.7 + 0.97) / 2 <= high)
    assert np.mean(covered) >= 0.92


def test_soft_vote_is_a_weighted_mean_that_jits():
    members = np.random.default_rng(0).dirichlet(np.ones(4), (3, 2, 5))
    np.testing.assert_allclose(soft_vote(members), sum(members) / 3, rtol=1e-6)
    weighted = jax.jit(soft_vote)(members, np.array([3.0, 0.0, 1.0]))
    np.testing.assert_allclose(weighted, 0.75 * members[0] + 0.25 * members[2], rtol=1e-6)


@pytest.mark.parametrize("weights", [[1], [0, 0], [2, -1], [1, np.nan]])
def test_soft_vote_refuses_bad_weights(weights):
    with pytest.raises(JaxmedError, match="weights"):
        soft_vote(np.full((2, 2), 0.5), weights)


@pytest.mark.parametrize("classes", ["ab", "abcde"])
def test_metrics_of_probabilities_match_scikit_learn(classes):
    labels, probabilities = calibrated(400, len(classes))
    probabilities[::3] = probabilities[0]  # Ties.
    scores = score(labels, probabilities, np.arange(400), classes)
    truth, predicted = np.eye(len(classes))[labels], probabilities.argmax(axis=1)
    areas = metrics.roc_auc_score(truth, probabilities, average=None)
    assert [scores["classes"][c]["auc"] for c in classes] == pytest.approx(areas)
    assert scores["auc"] == pytest.approx(areas.mean())
    assert scores["brier"] == pytest.approx(metrics.brier_score_loss(labels, probabilities))
    assert scores["balanced_accuracy"] == pytest.approx(
        metrics.balanced_accuracy_score(labels, predicted)
    )
    drawn, confidence = curves(labels, probabilities, classes), probabilities.max(axis=1)
    assert metrics.auc(*drawn["roc"]["b"].values()) == pytest.approx(areas[1], abs=0.01)
    right, sure = calibration_curve(predicted == labels, confidence, n_bins=10, strategy="uniform")
    assert drawn["reliability"]["accuracy"] == pytest.approx(right)
    counts = np.histogram(confidence, 10, (0, 1))[0]
    assert scores["calibration_error"] == pytest.approx(
        abs(right - sure) @ counts[counts > 0] / 400
    )


def test_with_one_class_present_what_needs_two_is_undefined():
    scores = score(np.zeros(4, int), np.tile([0.8, 0.2], (4, 1)), np.arange(4), "ab")
    assert (scores["auc"], scores["intervals"]["auc"]) == (None, [None, None])
    assert scores["classes"]["a"]["specificity"] is None
    assert scores["classes"]["a"]["intervals"]["sensitivity"][0] < 0.4


def test_the_intervals_of_auc_and_of_one_class_cover_the_truth():
    rng, covered = np.random.default_rng(0), []
    truth = {"auc": stats.norm.cdf(1.5 / 2**0.5), "sensitivity": stats.norm.cdf(0.75)}
    for _ in range(150):
        groups = np.repeat(np.arange(30), rng.integers(2, 12, 30))
        noise = 0.8 * rng.normal(size=30)[groups] + 0.6 * rng.normal(size=len(groups))
        chance = stats.norm.cdf(1.5 * (groups % 2) - 0.75 + noise)
        ends = score(groups % 2, np.c_[1 - chance, chance], groups, "ab")["classes"]["b"][
            "intervals"
        ]
        covered.append([ends[name][0] <= value <= ends[name][1] for name, value in truth.items()])
    assert (np.mean(covered, axis=0) >= 0.92).all()
    assert not np.all(covered)


def test_the_paired_test_is_mcnemars_for_lone_images_and_a_permutation_test_for_groups():
    one, other = np.random.default_rng(0).random((2, 120)) < [[0.8], [0.65]]
    expected = stats.binomtest(sum(one & ~other), sum(one != other)).pvalue
    assert paired_test(one, other, np.arange(120)) == pytest.approx(expected)
    groups = np.arange(120) // 12
    leads = np.bincount(groups, one.astype(int) - other)
    expected = stats.permutation_test([leads], np.sum, permutation_type="samples").pvalue
    assert paired_test(one, other, groups) == pytest.approx(expected)
    assert paired_test(one, one, groups) == 1


def test_the_threshold_is_the_best_on_scikit_learns_curve():
    labels, probabilities = calibrated(200, 2)
    false_rate, true_rate, _ = metrics.roc_curve(labels, probabilities[:, 1])
    called = probabilities[:, 1] >= youden_threshold(labels == 1, probabilities[:, 1])
    reached = called[labels == 1].mean() - called[labels == 0].mean()
    assert reached == pytest.approx(max(true_rate - false_rate))


def test_a_tied_hard_vote_goes_to_the_surer_member():
    assert jax.jit(hard_vote)(np.array([[0.6, 0.4], [0.1, 0.9]])).argmax() == 1


def test_fitted_weights_recover_the_mixture_that_drew_the_labels():
    members = np.stack([calibrated(5000, 4, seed)[1] for seed in range(3)])
    mixture = np.average(members, axis=0, weights=[0.7, 0.3, 0])
    labels = np.random.default_rng(9).multinomial(1, mixture).argmax(axis=1)
    np.testing.assert_allclose(jax.jit(fit_weights)(members, labels), [0.7, 0.3, 0], atol=0.04)


def test_a_fitted_temperature_undoes_overconfidence_but_never_asks_for_certainty():
    labels, probabilities = calibrated(5000, 4)
    too_sure = scale_temperature(probabilities, 0.5)
    assert jax.jit(fit_temperature)(too_sure, labels) == pytest.approx(2, rel=0.06)
    all_right = np.tile([0.8, 0.2], (19, 1))
    scaled = scale_temperature(all_right, fit_temperature(all_right, np.zeros(19, int)))
    assert scaled[0, 0] == pytest.approx(0.95, abs=1e-3)


@pytest.mark.parametrize(("right", "images"), [(4, 4), (1, 1), (0, 3), (2, 5), (17, 20)])
def test_few_independent_images_get_exactly_clopper_and_pearsons_interval(right, images):
    labels = np.repeat([1, 0], [images, 30])
    predicted = np.r_[np.arange(images) < right, np.zeros(30)].astype(int)
    scores = score_calls(labels, predicted, np.arange(len(labels)), "ab")
    exact = stats.binomtest(right, images).proportion_ci()
    assert scores["classes"]["b"]["intervals"]["sensitivity"] == pytest.approx(exact)
    exact = stats.binomtest(right + 30, images + 30).proportion_ci()
    assert scores["intervals"]["accuracy"] == pytest.approx(exact)


def test_an_interval_is_written_as_a_journal_would_and_always_holds_its_figure():
    def written(right, images):
        interval = stats.binomtest(right, images).proportion_ci()
        return span({"f1": right / images, "intervals": {"f1": interval}}, "f1")

    assert [written(4, 4), written(2000, 2000), written(2, 2000)] == ["40–100", "99–100", "0–1"]


@pytest.mark.parametrize("positives", [1, 2, 4])
def test_the_interval_of_an_auc_is_as_wide_as_its_few_positives_make_it(positives):
    rng, labels, ends = np.random.default_rng(0), np.repeat([0, 1], [25, positives]), []
    for _ in range(40):
        chance = stats.norm.cdf(rng.normal(size=len(labels)) + labels)
        scores = score(labels, np.c_[1 - chance, chance], np.arange(len(labels)), "ab")
        ends.append(scores["intervals"]["auc"])
    low, high = np.array(ends).T
    truth = stats.norm.cdf(1 / 2**0.5)
    assert np.mean((low <= truth) & (truth <= high)) >= 0.95
    assert positives > 1 or low.max() <= 0.0251  # The limit for one success in one trial.


@pytest.mark.parametrize("noise", [0.01, 1])
def test_a_figure_that_has_several_names_has_one_interval(noise):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(20), rng.integers(1, 5, 20))
    labels = (groups < 6).astype(int)
    risk = stats.norm.cdf(labels - 0.5 + noise * rng.normal(size=len(labels)))
    scores = score(labels, np.c_[1 - risk, risk], groups, "ab")
    tables = [
        scores,
        *scores["classes"].values(),
        score_call(labels == 1, risk, risk > 0.5, groups),
    ]
    for name in ("accuracy", "balanced_accuracy", "auc"):
        for table in tables:
            assert table["intervals"][name] == pytest.approx(scores["intervals"][name])


def test_a_patient_is_positive_if_any_image_is_and_is_judged_by_the_most_suspicious():
    patients, labels = list("zzzzyyyx"), np.array([0, 0, 0, 2, 1, 0, 1, 0])
    assert label_patients(labels, patients, positive=[2]).tolist() == [2, 1, 0]
    risk = np.array([0.1, 0.0, 0.9, 0.2, 0.3, 0.4, 0.1, 0.5])
    first, pooled = pool_patients(np.c_[1 - risk, risk], patients, risk)
    assert (first.tolist(), pooled[:, 1].tolist()) == ([0, 4, 7], [0.9, 0.4, 0.5])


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
