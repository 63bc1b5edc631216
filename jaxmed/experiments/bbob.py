"""evosax's 24 BBOB functions, as problems."""

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxmed.errors import JaxmedError
from jaxmed.experiments.problem import Problem

UNMOVABLE = ("rosenbrock_rotated", "griewank_rosenbrock")  # Their rotation places the optimum.
NEAR_ZERO = 1e-100  # Several functions read the sign of the optimum, which zero lacks.


def bbob_suite(dimensions: int = 10) -> list[Problem]:
    """Return one instance of each function, with fixed rotations and a minimum of 0."""
    from evosax.problems import bbob_fns
    from scipy.stats import special_ortho_group

    if dimensions < 2:
        raise JaxmedError("the bbob suite needs at least 2 dimensions")
    rotations = special_ortho_group.rvs(dimensions, size=2, random_state=0)

    def evaluate(name: str, x: Array, target: Any) -> Array:
        target = jnp.asarray(target) * (0.75 if name == "rosenbrock" else 1)  # That one is in ±3.
        value, penalty = bbob_fns[name](x, target, *jnp.asarray(rotations), dimensions)
        return value + penalty

    side = np.full(dimensions, 5.0)
    return [
        Problem(
            name,
            functools.partial(evaluate, name, target=np.full(dimensions, NEAR_ZERO)),
            -side,
            side,
            minimum=0.0,
            moved=None if name in UNMOVABLE else functools.partial(evaluate, name),
        )
        for name in bbob_fns
    ]
