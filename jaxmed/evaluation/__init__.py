"""Metrics of classifiers with their intervals and tests."""

from jaxmed.evaluation.metrics import class_metrics
from jaxmed.evaluation.paired import compare_with, paired_test
from jaxmed.evaluation.patients import label_patients, pool_patients
from jaxmed.evaluation.probabilities import youden_threshold
from jaxmed.evaluation.scores import call_curves, curves, score, score_call

__all__ = [
    "call_curves",
    "class_metrics",
    "compare_with",
    "curves",
    "label_patients",
    "paired_test",
    "pool_patients",
    "score",
    "score_call",
    "youden_threshold",
]
