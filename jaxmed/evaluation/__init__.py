"""Metrics of classifiers with their intervals and tests, and rankings of optimizers."""

from jaxmed.evaluation.metrics import class_metrics
from jaxmed.evaluation.paired import compare_with, paired_test
from jaxmed.evaluation.patients import pool_patients
from jaxmed.evaluation.probabilities import youden_threshold
from jaxmed.evaluation.ranking import Ranking, rank_optimizers
from jaxmed.evaluation.scores import curves, score

__all__ = [
    "Ranking",
    "class_metrics",
    "compare_with",
    "curves",
    "paired_test",
    "pool_patients",
    "rank_optimizers",
    "score",
    "youden_threshold",
]
