"""Population search and tuned ensembles for medical images, in JAX.

Names load on first use, so importing the package is instant and changes nothing in JAX.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxmed.errors import JaxmedError
    from jaxmed.optim import minimize
    from jaxmed.pipeline import Classifier, compare, evaluate, fit, inspect, load
    from jaxmed.search import Problem, select_features

__all__ = [
    "Classifier",
    "JaxmedError",
    "Problem",
    "compare",
    "evaluate",
    "fit",
    "inspect",
    "load",
    "minimize",
    "select_features",
]

_HOMES = {
    "Classifier": "pipeline",
    "JaxmedError": "errors",
    "Problem": "search",
    "compare": "pipeline",
    "evaluate": "pipeline",
    "fit": "pipeline",
    "inspect": "pipeline",
    "load": "pipeline",
    "minimize": "optim",
    "select_features": "search",
}
_PACKAGES = ("data", "ensemble", "evaluation", "models", "optim", "recipes", "search", "training")


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"jaxmed.{_HOMES[name]}"), name)
    if name in _PACKAGES:
        return importlib.import_module(f"jaxmed.{name}")
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("jaxmed")
    raise AttributeError(f"module 'jaxmed' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*_HOMES, *_PACKAGES]
