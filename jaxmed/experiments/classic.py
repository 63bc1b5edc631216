"""The 23 test functions of Yao, Liu and Lin (1999), as the whale and wolf papers use them."""

from dataclasses import replace
from functools import partial

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxmed.experiments.problem import Problem
from jaxmed.optim.moves import sin_squared

FOXHOLES = np.array([(a, b) for b in range(-32, 33, 16) for a in range(-32, 33, 16)], float)
KOWALIK_A = np.array([1957, 1947, 1735, 1600, 844, 627, 456, 342, 323, 235, 246]) / 1e4
KOWALIK_B = 1 / np.array([0.25, 0.5, 1, 2, 4, 6, 8, 10, 12, 14, 16])
HARTMANN_DEPTHS = np.array([1, 1.2, 3, 3.2])
HARTMANN_WIDTHS = {
    3: np.array([[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]]),
    6: np.array(
        [
            [10, 3, 17, 3.5, 1.7, 8],
            [0.05, 10, 17, 0.1, 8, 14],
            [3, 3.5, 1.7, 10, 17, 8],
            [17, 8, 0.05, 10, 0.1, 14],
        ]
    ),
}
HARTMANN_CENTRES = {  # In ten-thousandths.
    3: np.array([[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381.5, 5743, 8828]]),
    6: np.array(
        [
            [1312, 1696, 5569, 124, 8283, 5886],
            [2329, 4135, 8307, 3736, 1004, 9991],
            [2348, 1451, 3522, 2883, 3047, 6650],
            [4047, 8828, 8732, 5743, 1091, 381],
        ]
    ),
}
SHEKEL_CENTRES = np.array(
    [
        [4] * 4,
        [1] * 4,
        [8] * 4,
        [6] * 4,
        [3, 7] * 2,
        [2, 9] * 2,
        [5, 5, 3, 3],
        [8, 1] * 2,
        [6, 2] * 2,
        [7, 3.6] * 2,
    ]
)
SHEKEL_WIDTHS = np.array([0.1, 0.2, 0.2, 0.4, 0.4, 0.6, 0.3, 0.7, 0.5, 0.5])


def sphere(x: Array) -> Array:
    return jnp.sum(x**2)


def schwefel_2_22(x: Array) -> Array:
    return jnp.sum(jnp.abs(x)) + jnp.prod(jnp.abs(x))


def schwefel_1_2(x: Array) -> Array:
    return sphere(jnp.cumsum(x))


def schwefel_2_21(x: Array) -> Array:
    return jnp.max(jnp.abs(x))


def rosenbrock(x: Array) -> Array:
    return jnp.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (x[:-1] - 1) ** 2)


def step(x: Array) -> Array:
    """The papers' code leaves out the floor that gave this function its name."""
    return sphere(x + 0.5)


def quartic(x: Array) -> Array:
    return jnp.sum(np.arange(1, len(x) + 1) * x**4)


def schwefel_2_26(x: Array) -> Array:
    return -jnp.sum(x * jnp.sin(jnp.sqrt(jnp.abs(x))))


def rastrigin(x: Array) -> Array:
    return jnp.sum(x**2 + 20 * sin_squared(x))


def ackley(x: Array) -> Array:
    bowl = -20 * jnp.expm1(-0.2 * jnp.sqrt(jnp.mean(x**2)))
    return bowl - jnp.e * jnp.expm1(-2 * jnp.mean(sin_squared(x)))


def griewank(x: Array) -> Array:
    cosines = 1 - 2 * sin_squared(x / (2 * np.pi * np.sqrt(np.arange(1, len(x) + 1))))
    return sphere(x) / 4000 - jnp.prod(cosines) + 1


def penalised_1(x: Array) -> Array:
    y = (x + 1) / 4
    ripples = 10 * sin_squared(y)
    inside = ripples[0] + jnp.sum(y[:-1] ** 2 * (1 + ripples[1:])) + y[-1] ** 2
    return jnp.pi / len(x) * inside + _wall(x, 10)


def penalised_2(x: Array) -> Array:
    ripples = sin_squared(3 * x)
    inside = ripples[0] + jnp.sum((x[:-1] - 1) ** 2 * (1 + ripples[1:]))
    return 0.1 * (inside + (x[-1] - 1) ** 2 * (1 + sin_squared(2 * x[-1]))) + _wall(x, 5)


def _wall(x: Array, edge: float) -> Array:
    return 100 * jnp.sum(jnp.maximum(jnp.abs(x) - edge, 0) ** 4)


def foxholes(x: Array) -> Array:
    depths = np.arange(1, 26) + (x[0] - FOXHOLES[:, 0]) ** 6 + (x[1] - FOXHOLES[:, 1]) ** 6
    return 1 / (1 / 500 + jnp.sum(1 / depths))


def kowalik(x: Array) -> Array:
    b = jnp.asarray(KOWALIK_B)
    return sphere(x[0] * (b**2 + b * x[1]) / (b**2 + b * x[2] + x[3]) - KOWALIK_A)


def six_hump_camel(x: Array) -> Array:
    a, b = x
    return 4 * a**2 - 2.1 * a**4 + a**6 / 3 + a * b - 4 * b**2 + 4 * b**4


def branin(x: Array) -> Array:
    a, b = x
    valley = b - 5.1 / (4 * jnp.pi**2) * a**2 + 5 / jnp.pi * a - 6
    return valley**2 + 10 * (1 - 1 / (8 * jnp.pi)) * jnp.cos(a) + 10


def goldstein_price(x: Array) -> Array:
    a, b = x
    first = 19 - 14 * a + 3 * a**2 - 14 * b + 6 * a * b + 3 * b**2
    second = 18 - 32 * a + 12 * a**2 + 48 * b - 36 * a * b + 27 * b**2
    return (1 + (a + b + 1) ** 2 * first) * (30 + (2 * a - 3 * b) ** 2 * second)


def hartmann(x: Array) -> Array:
    distances = HARTMANN_WIDTHS[len(x)] * (x - HARTMANN_CENTRES[len(x)] / 1e4) ** 2
    return -jnp.sum(HARTMANN_DEPTHS * jnp.exp(-distances.sum(axis=1)))


def shekel(holes: int, x: Array) -> Array:
    return -jnp.sum(1 / (((x - SHEKEL_CENTRES[:holes]) ** 2).sum(axis=1) + SHEKEL_WIDTHS[:holes]))


def classic_suite(dimensions: int = 30) -> list[Problem]:
    """Return F1 to F23. The first 13 take ``dimensions``, and the others have their own."""
    scalable = [
        (sphere, 100, 0),
        (schwefel_2_22, 10, 0),
        (schwefel_1_2, 100, 0),
        (schwefel_2_21, 100, 0),
        (rosenbrock, 30, 1),
        (step, 100, -0.5),
        (quartic, 1.28, 0),
        (schwefel_2_26, 500, 420.968746359982),
        (rastrigin, 5.12, 0),
        (ackley, 32, 0),
        (griewank, 600, 0),
        (penalised_1, 50, -1),
        (penalised_2, 50, 1),
    ]
    rows: list[tuple] = [(f, -edge, edge, np.full(dimensions, at)) for f, edge, at in scalable]
    rows += [
        (foxholes, -65.536, 65.536, [-31.9783348357, -31.9783348373]),
        (kowalik, -5, 5, [0.192833453, 0.1908362388, 0.1231172963, 0.13576599]),
        (six_hump_camel, -5, 5, [0.0898420131, -0.712656403]),
        (branin, [-5, 0], [10, 15], [np.pi, 2.275]),
        (goldstein_price, -2, 2, [0, -1]),
        (hartmann, 0, 1, [0.1146143386, 0.55564885, 0.8525469535]),
        (hartmann, 0, 1, [0.20168951, 0.15001069, 0.47687397, 0.27533243, 0.31165162, 0.65730053]),
        (partial(shekel, 5), 0, 10, [4.000037153, 4.000133277] * 2),
        (partial(shekel, 7), 0, 10, [4.000572916, 4.000689366, 3.999489709, 3.999606159]),
        (partial(shekel, 10), 0, 10, [4.000746532, 4.000592934, 3.999663398, 3.999509801]),
    ]
    problems = {f"F{n}": Problem.around(f"F{n}", *row) for n, row in enumerate(rows, start=1)}
    problems["F7"] = replace(problems["F7"], noise=1.0)
    problems["F8"] = replace(problems["F8"], moved=None)  # It keeps falling outside its box.
    return list(problems.values())
