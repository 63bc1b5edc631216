import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmed
from jaxmed import JaxmedError
from jaxmed.optim import AskTell

KEY = jax.random.key(0)


def sphere(x):
    return jnp.sum((x - 1) ** 2)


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
    result = jaxmed.minimize(
        lambda x: sphere(x["a"]) + sphere(-x["b"]), lower, upper, "mfo", key=KEY
    )
    np.testing.assert_allclose(result.best_solution["a"], 1, atol=0.05)
    np.testing.assert_allclose(result.best_solution["b"], [-1, -1], atol=0.05)


@pytest.mark.parametrize("kind", [float, lambda x: np.full(2, x), jnp.atleast_1d])
@pytest.mark.parametrize("wrap", [lambda inner: inner, jax.jit])
def test_minimize_sees_a_variable_that_changed_between_calls(kind, wrap):
    def f(x):
        return wrap(lambda x: jnp.sum((x - target) ** 2))(x)

    for value in [1.0, -2.0]:
        target = kind(value)
        result = jaxmed.minimize(f, [-5, -5], [5, 5], "mfo", generations=100, key=KEY)
        np.testing.assert_allclose(result.best_solution, value, atol=0.05)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_fitness_that_is_not_finite_never_wins(bad):
    result = jaxmed.minimize(lambda x: jnp.where(x[0] < 0, bad, sphere(x)), [-5, -5], 5, key=KEY)
    np.testing.assert_allclose(result.best_solution, 1, atol=0.05)


@pytest.mark.parametrize("jit", [True, False])
def test_a_search_that_finds_nothing_says_so(jit):
    with pytest.warns(UserWarning, match="found nothing"):
        result = jaxmed.minimize(lambda x: np.nan * x, 0, 1, "woa", 4, 3, key=KEY, jit=jit)
    assert not result.found
    assert np.isnan(result.best_solution)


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
        ({"optimizer": "gwo", "population": 2}, "GWO needs a population of at least 3"),
        ({"params": {"b": 1}}, "unknown parameter of WOA 'b'"),
        ({"f": np.linalg.norm}, "pass jit=False"),
        ({"params": {"lower": -9}}, "unknown parameter"),
        ({"optimizer": "cma-es", "population": 1}, "at least 2"),
        ({"key": 0}, "JAX key"),
        ({"generations": 0}, "at least 1"),
        ({"f": lambda x: x}, "one number"),
    ],
)
def test_minimize_names_a_bad_argument(arguments, message, unchecked_axes):
    with pytest.raises(JaxmedError, match=message):
        jaxmed.minimize(**{"f": sphere, "lower": [0, 0], "upper": [5, 5], "key": KEY} | arguments)


@pytest.mark.parametrize("optimizer", ["gwo", "woa", "de"])
def test_the_widest_bounds_either_work_or_are_refused(optimizer):
    def least(bound):
        found = jaxmed.minimize(lambda x: abs(x[0]), [-bound], [bound], optimizer, 20, 40, key=KEY)
        return float(found.best_fitness)

    assert least(5e36) < 5e33
    with pytest.raises(JaxmedError, match="a move overflows float32"):
        least(3e38)
