"""Metrics of classifiers with their intervals, and rankings of optimizers."""

from jaxmed.evaluation.metrics import class_metrics, overall_metrics
from jaxmed.evaluation.ranking import Ranking, rank_optimizers
from jaxmed.evaluation.scores import score

__all__ = ["Ranking", "class_metrics", "overall_metrics", "rank_optimizers", "score"]
