import pytest
from sklearn import metrics

from jaxmed.evaluation import (
    youden_threshold,
)


def test_the_threshold_is_the_best_on_scikit_learns_curve(calibrated):
    labels, probabilities = calibrated(200, 2)
    false_rate, true_rate, _ = metrics.roc_curve(labels, probabilities[:, 1])
    called = probabilities[:, 1] >= youden_threshold(labels == 1, probabilities[:, 1])
    reached = called[labels == 1].mean() - called[labels == 0].mean()
    assert reached == pytest.approx(max(true_rate - false_rate))
