"""From labelled images to a saved, tested ensemble, and back to predictions."""

from jaxmed.pipeline.classifier import Classifier
from jaxmed.pipeline.demo import run_demo
from jaxmed.pipeline.fitting import fit
from jaxmed.pipeline.predicting import write_predictions
from jaxmed.pipeline.run_folder import load

__all__ = ["Classifier", "fit", "load", "run_demo", "write_predictions"]
