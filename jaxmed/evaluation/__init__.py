"""Metrics of classifiers with their intervals and tests, and rankings of optimizers."""

from jaxmed.evaluation.metrics import class_metrics
from jaxmed.evaluation.paired import compare_with, paired_test
from jaxmed.evaluation.patients import label_patients, pool_patients
from jaxmed.evaluation.probabilities import youden_threshold
from jaxmed.evaluation.ranking import Ranking, rank_optimizers
from jaxmed.evaluation.scores import call_curves, curves, score, score_call

__all__ = [
    "Ranking",
    "call_curves",
    "class_metrics",
    "compare_with",
    "curves",
    "label_patients",
    "paired_test",
    "pool_patients",
    "rank_optimizers",
    "score",
    "score_call",
    "youden_threshold",
]
