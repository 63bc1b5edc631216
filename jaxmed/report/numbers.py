"""How a metric is written for people."""

import math

from jaxmed.report.results import Scores, has_threshold

HEADINGS = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "precision": "precision",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "f1": "F1",
    "auc": "ROC AUC",
}


def percent(value: float | None) -> str:
    return "undefined" if value is None else f"{100 * value:.1f}"


def probability(value: float) -> str:
    """Write a threshold, or what is compared with one, without rounding it to 0 or 100.

    >>> probability(0.31416), probability(0.00042), probability(0.99987)
    ('31.4%', '0.042%', '99.987%')
    """
    gap = max(100 * min(value, 1 - value), 1e-5)
    return f"{100 * value:.{max(1, 1 - math.floor(math.log10(gap)))}f}%"


def means(scores: Scores) -> list[str]:
    """Name the metrics at the top of ``scores`` that are means over the classes.

    With two classes, either one's AUC is the mean.
    """
    auc = ["auc"] if len(scores["classes"]) > 2 else []
    return auc if has_threshold(scores) else ["precision", "sensitivity", "specificity", "f1", *auc]


def headline(scores: Scores) -> tuple[str, ...]:
    """Name the metrics that a reader wants first."""
    if has_threshold(scores):
        return "sensitivity", "specificity", "auc", "accuracy"
    return "accuracy", "balanced_accuracy", "auc"


def heading(scores: Scores, name: str) -> str:
    return f"mean {HEADINGS[name]}" if name in means(scores) else HEADINGS[name]


def span(scores: Scores, name: str) -> str:
    """Write a metric's interval in whole percent. An end close to the metric is rounded outward."""
    if scores[name] is None:
        return ""
    value, low, high = (100 * share for share in (scores[name], *scores["intervals"][name]))
    first = round(low) if value - low >= 1 else math.floor(low)
    last = round(high) if high - value >= 1 else math.ceil(high)
    return f"{first}–{last}"


def with_span(scores: Scores, name: str) -> str:
    """Write a metric for a sentence.

    >>> with_span({"f1": 0.875, "intervals": {"f1": [0.701, 0.951]}}, "f1")
    '87.5% (70–95)'
    """
    return (
        "undefined" if scores[name] is None else f"{percent(scores[name])}% ({span(scores, name)})"
    )


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"
