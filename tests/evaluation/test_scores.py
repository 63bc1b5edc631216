import numpy as np
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.calibration import calibration_curve

from jaxmed.evaluation import (
    curves,
    score,
    score_call,
)


def score_calls(labels, predicted, groups, classes):
    return score(labels, np.eye(len(classes))[predicted], groups, classes)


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


@pytest.mark.usefixtures("unchecked_axes")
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


@pytest.mark.usefixtures("unchecked_axes")
def test_intervals_cover_the_truth_when_a_class_is_rare():
    rng, labels, covered = np.random.default_rng(0), np.repeat([0, 1], [100, 3]), []
    for _ in range(200):
        right = rng.random(103) < np.where(labels, 0.7, 0.97)
        scores = score_calls(labels, np.where(right, labels, 1 - labels), np.arange(103), "ab")
        low, high = scores["intervals"]["sensitivity"]
        covered.append(low <= (0.7 + 0.97) / 2 <= high)
    assert np.mean(covered) >= 0.92


@pytest.mark.parametrize("classes", ["ab", "abcde"])
def test_metrics_of_probabilities_match_scikit_learn(classes, calibrated):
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


@pytest.mark.usefixtures("unchecked_axes")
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


@pytest.mark.parametrize(("right", "images"), [(4, 4), (1, 1), (0, 3), (2, 5), (17, 20)])
def test_few_independent_images_get_exactly_clopper_and_pearsons_interval(right, images):
    labels = np.repeat([1, 0], [images, 30])
    predicted = np.r_[np.arange(images) < right, np.zeros(30)].astype(int)
    scores = score_calls(labels, predicted, np.arange(len(labels)), "ab")
    exact = stats.binomtest(right, images).proportion_ci()
    assert scores["classes"]["b"]["intervals"]["sensitivity"] == pytest.approx(exact)
    exact = stats.binomtest(right + 30, images + 30).proportion_ci()
    assert scores["intervals"]["accuracy"] == pytest.approx(exact)


@pytest.mark.parametrize("positives", [1, 2, 4])
@pytest.mark.usefixtures("unchecked_axes")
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
