"""How a metric is written for people."""

import math

import numpy as np

from jaxmed.report.results import Metrics


def rounded(value: float | None) -> str:
    """Write a metric in its own units, to four significant digits.

    >>> rounded(0.0123456), rounded(12345.6), rounded(None)
    ('0.01235', '12350', 'undefined')
    """
    if value is None:
        return "undefined"
    return np.format_float_positional(value, precision=4, fractional=False, trim="-")


def percent(value: float | None) -> str:
    return "undefined" if value is None else f"{100 * value:.1f}"


def probability(value: float) -> str:
    """Write a threshold, or what is compared with one, without rounding it to 0 or 100.

    >>> probability(0.31416), probability(0.00042), probability(0.99987)
    ('31.4%', '0.042%', '99.987%')
    """
    gap = max(100 * min(value, 1 - value), 1e-5)
    return f"{100 * value:.{max(1, 1 - math.floor(math.log10(gap)))}f}%"


def span(scores: Metrics, name: str) -> str:
    """Write a metric's interval in whole percent. An end close to the metric is rounded outward."""
    if scores[name] is None:
        return ""
    value, low, high = (100 * share for share in (scores[name], *scores["intervals"][name]))
    first = round(low) if value - low >= 1 else math.floor(low)
    last = round(high) if high - value >= 1 else math.ceil(high)
    return f"{first}–{last}"


def with_span(scores: Metrics, name: str) -> str:
    """Write a metric for a sentence.

    >>> with_span({"f1": 0.875, "intervals": {"f1": [0.701, 0.951]}}, "f1")
    '87.5% (70–95)'
    """
    return (
        "undefined" if scores[name] is None else f"{percent(scores[name])}% ({span(scores, name)})"
    )


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"
