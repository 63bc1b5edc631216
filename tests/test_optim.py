import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmed
from jaxmed import JaxmedError, draws
from jaxmed.optim import WOA, AskTell

KEY = jax.random.key(0)


def sphere(x):
    return jnp.sum((x - 1) ** 2)


def test_woa_matches_its_scalar_rule():
    count, dimensions, generations = 40, 3, 10
    whales = np.random.default_rng(0).uniform(-5, 5, (count, dimensions)).astype(np.float32)
    fitness = (whales**2).sum(axis=1)
    woa = WOA(population_size=count, solution=jnp.zeros(dimensions))
    params = woa.default_params.replace(lower=-5, upper=5, generations=generations)
    asked, _ = woa.ask(KEY, woa.init(KEY, whales, fitness, params), params)

    best, a, moves = whales[fitness.argmin()], 2 * (1 - 1 / generations), set()
    for i, (p, u1, u2, u3, u4) in enumerate(
        np.asarray(draws.uniform(KEY, (5, count, 1)))[..., 0].T
    ):
        reach, weight, turn = a * (2 * u1 - 1), 2 * u2, 2 * u3 - 1
        move = "spiral" if p >= 0.5 else "best" if abs(reach) < 1 else "other"
        moves.add(move)
        for j, x in enumerate(whales[i]):
            if move == "spiral":
                new = best[j] + abs(best[j] - x) * math.exp(turn) * math.cos(2 * math.pi * turn)
            else:
                prey = best[j] if move == "best" else whales[int(u4 * count), j]
                new = prey - reach * abs(weight * prey - x)
            assert asked[i, j] == pytest.approx(min(max(new, -5), 5), abs=1e-4)
    assert len(moves) == 3


def test_minimize_finds_the_minimum_under_jit_and_vmap():
    def solve(centre, key):
        return jaxmed.minimize(lambda x: jnp.sum((x - centre) ** 2), -5, jnp.full(2, 5), key=key)

    centres = jnp.array([[1.0, -2.0], [3.0, 0.5], [9.0, 0.0]])
    result = jax.jit(jax.vmap(solve))(centres, jax.random.split(KEY, 3))
    np.testing.assert_allclose(result.best_solution, centres.clip(-5, 5), atol=0.05)
    np.testing.assert_array_equal(result.history[:, -1], result.best_fitness)
    assert (np.diff(result.history) <= 0).all()


def test_minimize_takes_pytrees():
    lower, upper = {"a": -3, "b": [-3, -3]}, {"a": 3, "b": 3}
    result = jaxmed.minimize(lambda x: sphere(x["a"]) + sphere(-x["b"]), lower, upper, key=KEY)
    np.testing.assert_allclose(result.best_solution["a"], 1, atol=0.05)
    np.testing.assert_allclose(result.best_solution["b"], [-1, -1], atol=0.05)


@pytest.mark.parametrize("kind", [float, np.atleast_1d, lambda x: np.full(2, x), jnp.atleast_1d])
def test_minimize_sees_a_variable_that_changed_between_calls(kind):
    def f(x):
        return jnp.sum((x - target) ** 2)

    for value in [1.0, -2.0]:
        target = kind(value)
        result = jaxmed.minimize(f, [-5, -5], [5, 5], generations=100, key=KEY)
        np.testing.assert_allclose(result.best_solution, value, atol=0.05)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_fitness_that_is_not_finite_never_wins(bad):
    result = jaxmed.minimize(lambda x: jnp.where(x[0] < 0, bad, sphere(x)), [-5, -5], 5, key=KEY)
    np.testing.assert_allclose(result.best_solution, 1, atol=0.05)


def test_ask_and_tell_take_the_same_path_as_minimize():
    search = AskTell([-5, -5], 5, population=8, generations=6, key=KEY)
    for _ in range(6):
        search.tell(jax.vmap(sphere)(search.ask()))
    result = jaxmed.minimize(sphere, [-5, -5], 5, population=8, generations=6, key=KEY)
    np.testing.assert_allclose(search.result.history, result.history, rtol=1e-3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"lower": [0, 6]}, "lower exceeds upper in dimension 1"),
        ({"lower": [0, 0, 0]}, "same structure"),
        ({"lower": -np.inf}, "finite"),
        ({"optimizer": "whale"}, "unknown optimizer 'whale'"),
        ({"generations": 0}, "at least 1"),
        ({"f": lambda x: x}, "one number"),
    ],
)
def test_minimize_names_a_bad_argument(arguments, message):
    with pytest.raises(JaxmedError, match=message):
        jaxmed.minimize(**{"f": sphere, "lower": [0, 0], "upper": [5, 5], "key": KEY} | arguments)
