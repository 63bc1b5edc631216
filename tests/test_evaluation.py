import jax
import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from jaxmed import JaxmedError
from jaxmed.ensemble import soft_vote
from jaxmed.evaluation import score


def test_metrics_match_scikit_learn():
    rng = np.random.default_rng(0)
    labels = rng.integers(4, size=300)
    predicted = np.where(rng.random(300) < 0.6, labels, rng.integers(4, size=300))
    scores = score(labels, predicted, np.arange(300), "abcd")
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(labels, predicted)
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
    scores = score(np.array([0, 0, 1]), np.array([0, 0, 0]), np.arange(3), "abc")
    assert scores["classes"]["b"]["precision"] is None
    assert scores["classes"]["c"]["sensitivity"] is None
    assert scores["sensitivity"] == 0.5


def test_independent_images_get_about_the_exact_binomial_interval():
    labels = np.arange(200) % 2
    predicted = np.where(np.arange(200) < 160, labels, 1 - labels)
    interval = score(labels, predicted, np.arange(200), "ab")["intervals"]["accuracy"]
    assert interval == pytest.approx(stats.binomtest(160, 200).proportion_ci(), abs=0.004)


def test_a_perfect_score_on_few_patients_keeps_a_wide_interval():
    groups = np.repeat(np.arange(8), 50)
    low, high = score(groups % 2, groups % 2, groups, "ab")["intervals"]["accuracy"]
    assert 0.4 < low < 0.7
    assert high == 1


def test_intervals_cover_the_truth_when_a_patients_images_agree():
    rng, covered = np.random.default_rng(0), []
    for _ in range(300):
        groups = np.repeat(np.arange(30), rng.integers(3, 25, 30))
        right = rng.random(len(groups)) < rng.beta(0.85, 0.15, 30)[groups]
        labels = groups % 2
        scores = score(labels, np.where(right, labels, 1 - labels), groups, "ab")
        low, high = scores["intervals"]["accuracy"]
        covered.append(low <= 0.85 <= high)
    assert 0.92 <= np.mean(covered) < 1


def test_intervals_cover_the_truth_when_a_class_is_rare():
    rng, labels, covered = np.random.default_rng(0), np.repeat([0, 1], [100, 3]), []
    for _ in range(200):
        right = rng.random(103) < np.where(labels, 0.7, 0.97)
        scores = score(labels, np.where(right, labels, 1 - labels), np.arange(103), "ab")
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
