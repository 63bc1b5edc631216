"""Metrics and their intervals."""

from jaxmed.evaluation.metrics import class_metrics, overall_metrics
from jaxmed.evaluation.scores import score

__all__ = ["class_metrics", "overall_metrics", "score"]
