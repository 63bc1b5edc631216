"""Which of a classifier's metrics a report shows, and what it calls them."""

from jaxmed.report.results import Metrics

HEADINGS = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "precision": "precision",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "f1": "F1",
    "auc": "ROC AUC",
}


def has_threshold(scores: Metrics) -> bool:
    """Whether a threshold made the calls. In format 1 it made only ``operating_point``'s."""
    return "thresholds" in scores.get("operating_point", {})


def means(scores: Metrics) -> list[str]:
    """Name the metrics at the top of ``scores`` that are means over the classes.

    With two classes, either one's AUC is the mean.
    """
    auc = ["auc"] if len(scores["classes"]) > 2 else []
    return auc if has_threshold(scores) else ["precision", "sensitivity", "specificity", "f1", *auc]


def headline(scores: Metrics) -> tuple[str, ...]:
    """Name the metrics that a reader wants first."""
    if has_threshold(scores):
        return "sensitivity", "specificity", "auc", "accuracy"
    return "accuracy", "balanced_accuracy", "auc"


def heading(scores: Metrics, name: str) -> str:
    return f"mean {HEADINGS[name]}" if name in means(scores) else HEADINGS[name]
