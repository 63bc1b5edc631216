import jax
import numpy as np
import pytest
from scipy import optimize

from jaxmed.experiments import classic
from jaxmed.experiments.bbob import bbob_suite
from jaxmed.experiments.classic import classic_suite

MINIMA = [0] * 7 + [-12569.49] + [0] * 5
MINIMA += [0.998, 0.0003075, -1.0316, 0.398, 3, -3.86, -3.32, -10.1532, -10.4028, -10.5363]


def test_the_classic_minima_are_the_published_ones_and_cannot_be_lowered():
    problems = classic_suite()
    assert [problem.minimum for problem in problems] == pytest.approx(MINIMA, rel=1e-3, abs=1e-25)
    with jax.enable_x64(True):
        for problem in problems[13:]:
            target = np.asarray(problem.upper) / 3
            moved = jax.jit(jax.value_and_grad(problem.moved))
            polished = optimize.minimize(moved, target, (target,), jac=True, tol=1e-14)
            assert polished.fun == pytest.approx(problem.minimum, abs=1e-12)


def test_rewritten_functions_match_their_textbook_form():
    def wall(edge):
        return np.sum(100 * (x - edge) ** 4 * (x > edge) + 100 * (-x - edge) ** 4 * (x < -edge))

    x, pi, sin, cos = np.random.default_rng(0).uniform(-12, 12, 7), np.pi, np.sin, np.cos
    y = 1 + (x + 1) / 4
    first = 10 * sin(pi * y[0]) ** 2 + np.sum((y[:-1] - 1) ** 2 * (1 + 10 * sin(pi * y[1:]) ** 2))
    second = sin(3 * pi * x[0]) ** 2 + np.sum((x[:-1] - 1) ** 2 * (1 + sin(3 * pi * x[1:]) ** 2))
    expected = {
        classic.rastrigin: np.sum(x**2 - 10 * cos(2 * pi * x) + 10),
        classic.ackley: 20
        + np.e
        - 20 * np.exp(-0.2 * np.mean(x**2) ** 0.5)
        - np.exp(np.mean(cos(2 * pi * x))),
        classic.griewank: x @ x / 4000 - np.prod(cos(x / np.sqrt(np.arange(1, 8)))) + 1,
        classic.penalised_1: pi / 7 * (first + (y[-1] - 1) ** 2) + wall(10),
        classic.penalised_2: 0.1 * (second + (x[-1] - 1) ** 2 * (1 + sin(2 * pi * x[-1]) ** 2))
        + wall(5),
        classic.rosenbrock: optimize.rosen(x),
    }
    with jax.enable_x64(True):
        for function, value in expected.items():
            assert jax.jit(function)(x) == pytest.approx(value, rel=1e-13)


def test_a_bbob_optimum_moves_to_its_target():
    problems, target = {p.name: p for p in bbob_suite(3)}, np.array([1.0, -2.0, 3.0])
    assert len(problems) == 24
    by_sign = {"linear_slope": 5, "schwefel": 4.2096874633 / 2, "lunacek": 1.25}
    places = {name: size * np.sign(target) for name, size in by_sign.items()}
    places |= {"rosenbrock": 0.75 * target, "gallagher_21_hi": 0.98 * target}
    with jax.enable_x64(True):
        for name, problem in problems.items():
            if problem.moved:
                moved = jax.jit(problem.moved)
                assert moved(places.get(name, target), target) == pytest.approx(0, abs=1e-8), name
                assert moved(0.123 * target, target) > 0.01, name
