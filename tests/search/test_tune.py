import functools
from collections import Counter
from unittest.mock import Mock

import jax
import numpy as np
import optax
import pytest
from flax import linen, nnx

import jaxmed
from jaxmed import JaxmedError
from jaxmed.models import dropout
from jaxmed.search import Choice, Integer, Log, Real, networks
from jaxmed.training import step

KEY = jax.random.key(0)
X = np.random.default_rng(0).normal(size=(150, 6)).astype("f")
Y = (X[:, 0] > 0) + 2 * (X[:, 1] > 0)
SETS = (X[:100], Y[:100]), (X[100:], Y[100:])
SMALL = {"key": KEY, "population": 4, "generations": 2, "epochs": 6}


class Modern(nnx.Module):
    def __init__(self, *, width=8, rate=0.0, activation=nnx.relu, fixed_rate=0.1, rngs):
        self.hidden = nnx.Linear(6, width, use_bias=False, rngs=rngs)
        self.output = nnx.Linear(width, 4, rngs=rngs)
        self.norm = nnx.BatchNorm(width, momentum=0.5, rngs=rngs)
        self.flax_dropout = nnx.Dropout(fixed_rate, rngs=rngs)
        self.rate, self.activation = rate, activation

    def __call__(self, x):
        x = self.activation(self.norm(self.hidden(x)))
        return self.output(dropout(self.flax_dropout(x), self.rate))


class Classic(linen.Module):
    width: int
    rate: float
    activation: object

    @linen.compact
    def __call__(self, x, train=False):
        x = linen.BatchNorm(not train, momentum=0.5)(linen.Dense(self.width, use_bias=False)(x))
        x = linen.Dropout(0.1, deterministic=not train)(self.activation(x))
        return linen.Dense(4)(dropout(x, self.rate))


@pytest.mark.parametrize("module", [Modern, Classic])
def test_the_winner_is_an_ordinary_module_with_the_reported_loss(module):
    space = {
        "width": Choice(8, 16),
        "rate": Real(0, 0.3),
        "activation": Choice(nnx.relu),
        "learning_rate": Log(1e-2, 1e-1),
        "batch_size": 24,
    }
    vmapped, threaded = (
        jaxmed.tune(module, space, *SETS, static=["width"], schedule=schedule, **SMALL)
        for schedule in ("vmapped", "threaded")
    )
    logits = vmapped.model(X[100:])
    loss = optax.softmax_cross_entropy_with_integer_labels(logits, Y[100:]).mean()
    assert vmapped.loss == pytest.approx(float(loss), rel=1e-4)
    np.testing.assert_allclose(vmapped.predict_proba(X[100:]), jax.nn.softmax(logits), atol=1e-6)
    assert (logits.argmax(axis=1) == Y[100:]).mean() > 0.7
    assert vmapped.best["activation"] is nnx.relu
    assert {trial.values["width"] for trial in vmapped.trials} == {8, 16}
    first = [[trial.fitness for trial in one.trials[:4]] for one in (vmapped, threaded)]
    np.testing.assert_allclose(*first, rtol=1e-3)


def test_each_group_of_static_values_is_vmapped_and_compiled_once(monkeypatch):
    traced, original = Counter(), step._step

    def counting(family, *arguments):
        traced[family.static] += 1
        return original(family, *arguments)

    monkeypatch.setattr(step, "_step", counting)
    monkeypatch.setattr(networks, "fit_each", lambda *_: 1 / 0)
    space = {"width": Choice(3, 5), "rate": Real(0, 0.5), "learning_rate": Log(1e-3, 1e-1)}
    options = SMALL | {"population": 10, "generations": 4, "optimizer": "random"}
    with pytest.raises(ZeroDivisionError):
        jaxmed.tune(Modern, space, *SETS, static="width", schedule="vmapped", **options)
    assert [*traced.values()] == [1, 1]


def test_a_searched_rate_changes_the_training():
    space = {"rate": Choice(0.0, 0.9), "learning_rate": 0.05}
    tuning = jaxmed.tune(Modern, space, *SETS, **SMALL | {"generations": 1, "population": 8})
    losses = {trial.values["rate"]: trial.fitness for trial in tuning.trials}
    assert losses[0.0] < 0.7 * losses[0.9]


def test_an_interrupted_search_carries_on(tmp_path, monkeypatch):
    space = {"learning_rate": Log(1e-3, 1e-1), "activation": Choice(nnx.relu)}
    run = functools.partial(jaxmed.tune, Modern, space, checkpoint=tmp_path, **SMALL)
    unbroken = run(*SETS)
    with monkeypatch.context() as patch:
        patch.setattr(networks, "fit_each", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            run(*SETS)
    with pytest.raises(JaxmedError, match="differs in data"):
        run(*SETS[::-1])
    with monkeypatch.context() as patch:
        patch.setattr(nnx.BatchNorm, "__call__", lambda self, x: x)
        with pytest.raises(JaxmedError, match="differs in module"):
            run(*SETS)
    monkeypatch.setattr(step, "start", counted := Mock(wraps=step.start))
    assert (run(*SETS).loss, counted.call_count) == (unbroken.loss, 1)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("space", "training", "message"),
    [
        ({"width": Integer(4, 8)}, SETS[0], "value of width in Python"),
        ({"fixed_rate": Real(0, 0.5)}, SETS[0], "jaxmed.models.dropout"),
        ({"learning_rat": Log(1e-3, 1e-1)}, SETS[0], "Did you mean 'learning_rate'"),
        ({"width": 4}, SETS[0], "nothing to search"),
        ({"rate": Real(0, 1)}, (X, Y + 1), r"logits \[batch, 5\]"),
        ({"rate": Real(0, 1)}, (X, Y[1:]), "a label each"),
        ({"rate": Real(0, 1)}, (X * np.nan, Y), "NaN"),
    ],
)
def test_a_mistake_is_named(space, training, message):
    with pytest.raises(JaxmedError, match=message):
        jaxmed.tune(Modern, space, training, SETS[1], key=KEY)


class Logistic(nnx.Module):
    def __init__(self, rngs):
        self.output = nnx.Linear(6, 2, rngs=rngs)

    def __call__(self, x):
        return self.output(x)


def test_the_winner_gives_risks_at_the_prevalence_of_the_data():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2000, 6)).astype("f"), np.arange(2000) % 25 == 0
    sets = (x[:1000], y[:1000]), (x[1000:], y[1000:])
    tuning = jaxmed.tune(Logistic, {"learning_rate": Log(1e-2, 3e-2)}, *sets, **SMALL)
    assert jax.nn.softmax(tuning.model(x))[:, 1].mean() == pytest.approx(0.04, abs=0.015)
    assert tuning.loss == pytest.approx(-0.04 * np.log(0.04) - 0.96 * np.log(0.96), abs=0.015)


def test_a_name_that_both_the_trainer_and_the_module_take_is_refused():
    def build(momentum, rngs):
        return Logistic(rngs)

    with pytest.raises(JaxmedError, match="momentum is both the trainer's"):
        jaxmed.tune(build, {"momentum": Real(0.5, 0.9)}, *SETS, **SMALL)
