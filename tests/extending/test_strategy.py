"""A strategy from outside the package: successive halving, in this one file."""

from typing import NamedTuple

import jax
import pytest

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


def test_fit_runs_it_and_a_parent_saves_epochs_without_changing_a_loss(
    phantoms, read_rows, tmp_path, monkeypatch
):
    epochs, train = [], step.train
    monkeypatch.setattr(step, "train", lambda *given: epochs.append(None) or train(*given))

    def run(strategy, out):
        epochs.clear()
        monkeypatch.setitem(STRATEGIES, "halving", strategy)
        jaxmed.fit(phantoms, recipe, out=out)
        return read_rows(out / "trials.csv"), len(epochs)

    trials, spent = run(CONTINUING, tmp_path / "continuing")
    assert [row["generation"] for row in trials] == [*"0000112"]
    assert trials[6]["learning_rate"] in {row["learning_rate"] for row in trials[4:6]}
    assert spent == 4 * 1 + 2 * 1 + 2 + 1
    afresh, spent = run(RESTARTING, tmp_path / "restarting")
    assert spent == 4 * 1 + 2 * 2 + 4 + 1
    losses = [float(row["fitness"]) for row in trials]
    assert losses == pytest.approx([float(row["fitness"]) for row in afresh])
