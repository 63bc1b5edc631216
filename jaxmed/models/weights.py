"""A module's weights as a flat mapping, the form in which they are trained and saved."""

from collections.abc import Mapping
from typing import Any, TypeVar

from flax import nnx

Weights = dict[str, Any]
M = TypeVar("M", bound=nnx.Module)


def weight_variables(module: nnx.Module) -> dict[str, nnx.Variable]:
    """Return the parameters and stored statistics, by paths such as ``"blocks/0/kernel"``."""
    return {
        "/".join(map(str, path)): node
        for path, node in nnx.iter_graph(module)
        if isinstance(node, nnx.Param | nnx.BatchStat)
    }


def get_weights(module: nnx.Module, under: str = "") -> Weights:
    return {
        under + path: variable.get_value() for path, variable in weight_variables(module).items()
    }


def set_weights(module: M, weights: Mapping[str, Any]) -> M:
    """Put ``weights`` into ``module``, in place, and return it."""
    for path, variable in weight_variables(module).items():
        variable.set_value(weights[path])
    return module
