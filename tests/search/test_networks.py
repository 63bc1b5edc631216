"""Searching for a network and training the winner, over two folds."""

from contextlib import contextmanager
from unittest.mock import Mock

import jax
import numpy as np
import pytest

from jaxmed import JaxmedError
from jaxmed.models import NETWORKS
from jaxmed.progress import SILENT, Progress
from jaxmed.search import Choice, Search
from jaxmed.search.networks import repeated_search, search_and_fit
from jaxmed.training import Candidate, Examples, Stage, Trainer, step

KEY = jax.random.key(0)
SPACE, STAGE = {"learning_rate": Choice(1e-4, 3e-2)}, Stage(3)


def candidate(values):
    return Candidate.of({"units": 8, **values})


@pytest.fixture(scope="module")
def trainers():
    inputs = np.random.default_rng(0).normal(size=(2, 32, 1, 4)).astype("f")
    halves = [Examples(half, (half[:, 0, 0] > 0).astype(int)) for half in inputs]
    return [
        Trainer(NETWORKS["dense-head"], *sets, 2, candidate({}), key=KEY)
        for sets in (halves, halves[::-1])
    ]


class Shares(Progress):
    """Notes what share of each stage was reported as done."""

    def __init__(self):
        self.shares = {}

    @contextmanager
    def stage(self, name, total):
        done = []
        yield done.append
        self.shares[name] = sum(done) / total


def test_the_winner_trains_in_each_fold_and_no_trial_keeps_a_state(trainers, monkeypatch):
    monkeypatch.delattr(Trainer, "advance")
    given, progress = (candidate, trainers, STAGE, [STAGE], Search("woa", 4, 2), KEY), Shares()
    values, outcomes, trials = search_and_fit(SPACE, *given, progress, "a")
    assert (values, len(trials)) == ({"learning_rate": 3e-2}, 8)
    assert progress.shares == {"a: searching": 1, "a: training": 1}
    for trainer, outcome in zip(trainers, outcomes, strict=True):
        (alone,) = trainer.fit([candidate(values)], [STAGE])
        jax.tree.map(np.testing.assert_array_equal, outcome.weights, alone.weights)
    assert search_and_fit({}, *given, SILENT, "a")[::2] == ({}, [])


def test_a_winner_that_diverges_is_named(trainers):
    wild = candidate({"learning_rate": 1e30, "optimizer": "sgd"})
    with pytest.raises(JaxmedError, match="a diverged while training"):
        search_and_fit({}, lambda _: wild, trainers, STAGE, [STAGE], Search(), KEY, SILENT, "a")


def test_fitness_is_the_mean_over_the_folds_and_no_search_trains_it_again(trainers, monkeypatch):
    both = [candidate({"learning_rate": rate}) for rate in (1e-4, 3e-2)]
    slow, fast = np.mean([[o.fitness for o in one.score(both, STAGE)] for one in trainers], axis=0)
    monkeypatch.setattr(step, "start", started := Mock(wraps=step.start))
    search = repeated_search(SPACE, candidate, trainers, STAGE)
    trials = search(Search("random", 8, 1), KEY)
    assert {one.values["learning_rate"]: one.fitness for one in trials} == pytest.approx(
        {1e-4: slow, 3e-2: fast}
    )
    started.reset_mock()
    assert {one.status for one in search(Search("gwo", 4, 2), KEY)} == {"repeat"}
    assert started.call_count == 0
