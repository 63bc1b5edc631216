"""What is predicted: a module for each kind of target, and the assessment that they share."""

from jaxmed.targets.answers import Answers, Predictions
from jaxmed.targets.base import Combiner, Exhibit, Rule, Target
from jaxmed.targets.classes import Classes

TARGETS: dict[str, type[Target]] = {"classes": Classes}

__all__ = ["TARGETS", "Answers", "Classes", "Combiner", "Exhibit", "Predictions", "Rule", "Target"]
