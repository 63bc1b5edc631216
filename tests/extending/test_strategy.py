"""A strategy from outside the package: successive halving, in this one file."""

from typing import NamedTuple
from unittest.mock import Mock

import jax

import jaxmed
from jaxmed.recipes import Member
from jaxmed.search import STRATEGIES, Log, Request, Search, Strategy, decode
from jaxmed.training import Stage, step


class Rung(NamedTuple):
    requests: list[Request]
    most_epochs: int


def init(space, search, epochs, key):
    points = jax.random.uniform(key, (search.population, len(space)), minval=-1).tolist()
    return Rung([Request(decode(space, point), 1) for point in points], epochs)


def tell(rung, trials):
    """The better half goes on until it has had twice as many epochs."""
    latest = range(len(trials) - len(rung.requests), len(trials))
    better = sorted(latest, key=lambda position: trials[position].fitness)[: len(latest) // 2]
    epochs = min(2 * rung.requests[0].epochs, rung.most_epochs)
    return rung._replace(requests=[Request(trials[at].values, epochs, at) for at in better])


CONTINUING = Strategy(init, lambda rung: rung.requests, tell)
RESTARTING = CONTINUING._replace(ask=lambda rung: [r._replace(parent=None) for r in rung.requests])


def recipe(budget):
    return [
        Member(
            name="a",
            network="dense-head",
            image_size=8,
            fixed={"units": 8},
            space={"learning_rate": Log(1e-4, 1e-2)},
            search=Search(population=4, strategy="halving"),
            search_epochs=4,
            stages=(Stage(1),),
        )
    ]


def test_fit_runs_it_and_a_parent_saves_epochs_without_changing_a_loss(phantoms, monkeypatch):
    monkeypatch.setattr(step, "train", one_epoch := Mock(wraps=step.train))

    def run(strategy):
        """Return the trials that the strategy was told, and the number of epochs that ran."""
        one_epoch.reset_mock()
        monkeypatch.setitem(
            STRATEGIES, "halving", strategy._replace(tell=(told := Mock(wraps=tell)))
        )
        jaxmed.fit(phantoms, recipe)
        return told.call_args.args[1], len(one_epoch.call_args_list)

    trials, epochs = run(CONTINUING)
    assert [trial.generation for trial in trials] == [0, 0, 0, 0, 1, 1, 2]
    assert trials[6].values == min(trials[4:6], key=lambda trial: trial.fitness).values
    assert epochs == 4 * 1 + 2 * 1 + 2 + 1  # The last is the winner's.
    afresh, epochs = run(RESTARTING)
    assert epochs == 4 * 1 + 2 * 2 + 4 + 1
    assert [trial.fitness for trial in trials] == [trial.fitness for trial in afresh]
