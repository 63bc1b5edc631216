"""Population search and tuned ensembles for medical images, in JAX.

Names load on first use, so importing the package is instant and changes nothing in JAX.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxmed.errors import JaxmedError
    from jaxmed.experiments.problem import Problem
    from jaxmed.optim import minimize
    from jaxmed.pipeline.classifier import Classifier, load
    from jaxmed.pipeline.comparing import compare
    from jaxmed.pipeline.evaluating import evaluate
    from jaxmed.pipeline.fitting import fit
    from jaxmed.pipeline.inspecting import inspect
    from jaxmed.search import select_features, tune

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
    "tune",
]

_HOMES = {
    "Classifier": "pipeline.classifier",
    "JaxmedError": "errors",
    "Problem": "experiments.problem",
    "compare": "pipeline.comparing",
    "evaluate": "pipeline.evaluating",
    "fit": "pipeline.fitting",
    "inspect": "pipeline.inspecting",
    "load": "pipeline.classifier",
    "minimize": "optim",
    "select_features": "search",
    "tune": "search",
}
_PACKAGES = (
    "data",
    "ensemble",
    "evaluation",
    "learning",
    "models",
    "optim",
    "recipes",
    "search",
    "targets",
    "training",
)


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
