import math
from collections import Counter

import jax
import numpy as np
import pytest

from jaxmed import JaxmedError
from jaxmed.search import (
    STRATEGIES,
    Choice,
    Integer,
    Log,
    Real,
    Request,
    Search,
    Strategy,
    best_trial,
    decode,
    run_search,
)
from jaxmed.search.loop import Memo
from jaxmed.search.networks import hopeless_above
from jaxmed.training import EpochMetrics, Outcome

KEY = jax.random.key(0)
SPACE = {"rate": Log(1e-5, 1e-1), "drop": Real(0.1, 0.5), "n": Integer(2, 6), "f": Choice(*"abc")}


def scoring(function):
    return lambda requests: [Outcome(function(**one.values), "ok", (), 0) for one in requests]


def test_every_integer_and_choice_gets_an_equal_share():
    values = [decode(SPACE, [x] * 4) for x in (np.arange(1500) + 0.5) / 750 - 1]
    assert Counter(v["n"] for v in values) == dict.fromkeys(range(2, 7), 300)
    assert Counter(v["f"] for v in values) == dict.fromkeys("abc", 500)


@pytest.mark.parametrize(
    ("x", "expected"),
    [(-1, [1e-5, 0.1, 2, "a"]), (0, [1e-3, 0.3, 4, "b"]), (1, [1e-1, 0.5, 6, "c"])],
)
def test_the_box_is_centred_on_zero(x, expected):
    assert list(decode(SPACE, [x] * 4).values()) == pytest.approx(expected)


@pytest.mark.parametrize(
    "make", [lambda: Real(1, 0), lambda: Log(0, 1), lambda: Integer(0.5, 2), Choice]
)
def test_an_impossible_dimension_is_refused(make):
    with pytest.raises(JaxmedError, match="needs"):
        make()


def test_the_search_finds_a_planted_setting():
    def cost(rate, drop, n, f):
        return abs(math.log10(rate) + 2) + abs(n - 5) + (f != "b")

    best = best_trial(run_search(SPACE, Memo(scoring(cost)), Search("woa", 12, 40), KEY)).values
    assert (best["n"], best["f"], best["rate"]) == (5, "b", pytest.approx(1e-2, rel=0.5))


def test_the_search_stops_when_generations_bring_nothing():
    trials = run_search(
        SPACE, Memo(scoring(lambda **_: 1.0)), Search("woa", 4, 50, patience=3), KEY
    )
    assert Counter(trial.generation for trial in trials) == dict.fromkeys(range(4), 4)


def test_a_setting_is_scored_once():
    seen = []
    score = scoring(lambda n: seen.append(n) or n)
    trials = run_search({"n": Integer(1, 3)}, Memo(score), Search("woa", 6, 4), KEY)
    assert len(seen) == len(set(seen)) == sum(trial.status == "ok" for trial in trials)
    assert [trial.fitness for trial in trials] == [trial.values["n"] for trial in trials]
    assert len(trials) == 24


def test_a_search_in_which_all_diverge_says_so():
    trials = run_search(SPACE, Memo(scoring(lambda **_: math.nan)), Search("woa", 3, 2), KEY)
    with pytest.raises(JaxmedError, match="all 6 candidates diverged"):
        best_trial(trials)


def test_the_threshold_is_the_worst_of_the_leaders_and_never_below_the_best():
    def outcome(*losses, status="ok"):
        return Outcome(
            losses[-1], status, tuple(EpochMetrics(0, 0, 0, 0, loss, 0) for loss in losses), 0
        )

    leaders = [outcome(3, 0.1, 1), outcome(4, 0.2, 2), outcome(2, 0.3, 3)]
    others = [outcome(9, 9, 4), outcome(0.5, status="stopped")]
    assert hopeless_above([*others, *leaders], 8) == {1: 4, 3: 1}
    assert hopeless_above(leaders[:2], 8) == {1: math.inf, 3: math.inf}
    assert hopeless_above(leaders, 4) == {}


@pytest.mark.parametrize(
    ("requests", "message"),
    [
        ([Request({"n": 1}, 5)], "epochs must be a whole number from 1 to 4"),
        ([Request({"n": 1}, 2, parent=0)], "not an earlier trial"),
        ([], "asked for no candidates"),
    ],
)
def test_a_strategys_mistake_is_named(requests, message, monkeypatch):
    monkeypatch.setitem(STRATEGIES, "wrong", Strategy(lambda *_: requests, list, lambda *_: []))
    with pytest.raises(JaxmedError, match=message):
        best_trial(
            run_search(
                {"n": Integer(1, 3)}, Memo(scoring(lambda n: n)), Search(strategy="wrong"), KEY, 4
            )
        )


def test_an_unknown_strategy_is_refused_before_the_search():
    with pytest.raises(JaxmedError, match="Did you mean 'swarm'"):
        Search(strategy="swarms").check()
