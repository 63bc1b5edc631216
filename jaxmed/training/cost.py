"""What a computation costs, read from its trace without compiling or running it."""

import math
from typing import NamedTuple

from jax.extend.core import Jaxpr, JaxprEqn, jaxprs_in_params


class Cost(NamedTuple):
    """``flops`` counts products and convolutions. ``numbers`` counts all that it writes down."""

    flops: int
    numbers: int

    @classmethod
    def of(cls, jaxpr: Jaxpr) -> "Cost":
        return cls(sum(map(_flops, jaxpr.eqns)), sum(map(_numbers, jaxpr.eqns)))


def _numbers(equation: JaxprEqn) -> int:
    return sum(math.prod(_shape(value)) for value in equation.outvars)


def _flops(equation: JaxprEqn) -> int:
    match equation.primitive.name:
        case "dot_general":
            (_, summed), _ = equation.params["dimension_numbers"]
        case "conv_general_dilated":
            summed = equation.params["dimension_numbers"].rhs_spec[1:]
        case _:
            return sum(Cost.of(inner).flops for inner in jaxprs_in_params(equation.params))
    return 2 * _numbers(equation) * math.prod(_shape(equation.invars[1])[axis] for axis in summed)


def _shape(value: object) -> tuple[int, ...]:
    return value.aval.shape  # type: ignore[attr-defined]
