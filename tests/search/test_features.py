import jax
import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jaxmed
from jaxmed import JaxmedError
from jaxmed.search.features import RIDGE, mask_costs, prepare_fold, split_folds

KEY = jax.random.key(0)


def planted(rows, columns):
    """Three classes that differ in columns 1, 4 and 7 alone."""
    labels, features = np.arange(rows) % 3, np.random.default_rng(0).normal(size=(rows, columns))
    features[:, [1, 4, 7]] += 2.5 * np.eye(3)[labels]
    return features, labels


@pytest.mark.parametrize("optimizer", ["hybwwoa", "gwo", "cma-es"])
def test_planted_features_are_found(optimizer):
    features, labels = planted(600, 24)
    features[:, 0] = 5
    selection = jaxmed.select_features(
        features, np.array([*"abc"])[labels], optimizer=optimizer, key=KEY
    )
    assert {1, 4, 7} <= set(selection.indices)
    assert selection.mask.sum() <= 18
    assert selection.cost < selection.history[0]
    assert selection.cost == pytest.approx(
        0.99 * selection.error + 0.01 * selection.mask.mean(), abs=1e-6
    )


@pytest.mark.parametrize("shape", [(200, 12), (60, 100)])
def test_a_population_of_masks_costs_what_scikit_learn_says(shape):
    features, labels = planted(*shape)
    masks = np.random.default_rng(1).random((6, shape[1])) < 0.5
    masks[0] = False
    parts = split_folds(labels, None, 3, 0)
    costs = mask_costs(
        [prepare_fold(features, labels, *part) for part in parts], jax.numpy.array(masks)
    )
    assert costs[0] == 1
    for mask, cost in zip(masks[1:], costs[1:], strict=True):
        wrong = 0
        for train, held in parts:
            model = make_pipeline(StandardScaler(), RidgeClassifier(RIDGE * len(train)))
            model.fit(features[train][:, mask], labels[train])
            wrong += (model.predict(features[held][:, mask]) != labels[held]).sum()
        assert cost == pytest.approx(
            0.99 * wrong / len(labels) + 0.01 * mask.mean(), abs=1 / len(labels)
        )


def test_features_that_only_identify_the_patient_do_not_help():
    patients = np.repeat(np.arange(40), 6)
    features, labels = np.eye(40)[patients], patients % 2
    by_row = jaxmed.select_features(features, labels, generations=20, key=KEY)
    by_patient = jaxmed.select_features(features, labels, patients, generations=20, key=KEY)
    assert by_row.error < 0.15
    assert by_patient.error > 0.4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"features": np.full((6, 2), np.nan)}, "row 0, column 0"),
        ({"features": np.ones(6)}, "matrix"),
        ({"labels": [0, 1]}, "expected 6 labels"),
        ({"labels": [0] * 6}, "one class"),
        ({"groups": [1, 2, 3, 4, 5, np.nan]}, "groups are missing"),
        ({"groups": [1, 1, 1, 2, 2, 2]}, "smallest class has 2 groups"),
    ],
)
def test_select_features_names_a_bad_argument(arguments, message):
    with pytest.raises(JaxmedError, match=message):
        jaxmed.select_features(
            **{"features": np.eye(6), "labels": [0, 1] * 3, "key": KEY} | arguments
        )
