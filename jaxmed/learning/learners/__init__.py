"""How a model is obtained: a module for each kind of learner."""

from jaxmed.errors import lookup
from jaxmed.learning.architecture import Architecture
from jaxmed.learning.learners.autoencoder import AfterAutoencoder
from jaxmed.learning.learners.base import Context, Fitted, Fold, Learner
from jaxmed.learning.learners.gradient_descent import GradientDescent

LEARNERS: dict[str, type[Learner]] = {
    "gradient-descent": GradientDescent,
    "autoencoder": AfterAutoencoder,
}

__all__ = ["LEARNERS", "Context", "Fitted", "Fold", "GradientDescent", "Learner", "find_learner"]


def find_learner(architecture: Architecture) -> Learner:
    """Return the learner that is named, or else gradient descent, after any ``autoencoder``."""
    usual = "autoencoder" if getattr(architecture, "autoencoder", None) else "gradient-descent"
    return lookup(LEARNERS, architecture.learner or usual, "learner")()
