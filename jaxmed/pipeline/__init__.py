"""Whole jobs: fitting an ensemble, predicting with it, and comparing optimizers."""

from jaxmed.pipeline.classifier import Classifier
from jaxmed.pipeline.comparing import Comparison, compare
from jaxmed.pipeline.demo import run_demo
from jaxmed.pipeline.evaluating import evaluate
from jaxmed.pipeline.fitting import fit
from jaxmed.pipeline.inspecting import inspect
from jaxmed.pipeline.predicting import write_predictions
from jaxmed.pipeline.reporting import write_report
from jaxmed.pipeline.run_folder import load

__all__ = [
    "Classifier",
    "Comparison",
    "compare",
    "evaluate",
    "fit",
    "inspect",
    "load",
    "run_demo",
    "write_predictions",
    "write_report",
]
