"""Pure functions that combine the members of an ensemble."""

from jaxmed.ensemble.calibration import (
    add_biases,
    fit_biases,
    fit_temperature,
    fit_weights,
    scale_temperature,
)
from jaxmed.ensemble.voting import hard_vote, soft_vote

__all__ = [
    "add_biases",
    "fit_biases",
    "fit_temperature",
    "fit_weights",
    "hard_vote",
    "scale_temperature",
    "soft_vote",
]
