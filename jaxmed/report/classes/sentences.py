"""What the terminal, the pages and the methods paragraph say of a classifier."""

from collections.abc import Iterator, Mapping
from typing import Any

from jaxmed.report.classes.headings import has_threshold, heading, headline
from jaxmed.report.numbers import probability, with_span
from jaxmed.report.results import Metrics, Results, unit_of

POOLING = {
    "mean": "A {unit}'s probabilities are the mean over the images.",
    "most suspicious": "A {unit}'s probabilities are those of the most suspicious image.",
}


def rule_sentence(metrics: Metrics) -> str:
    """Say how an image came to be called one class and not another."""
    if "operating_point" not in metrics:
        return "An image is called its likeliest class."
    if not has_threshold(metrics):
        return (
            "This result was saved by jaxmed 0.2 or earlier. Only its positive call follows the"
            " threshold: for every other figure, an image is called its likeliest class."
        )
    point = metrics["operating_point"]
    positive = " or ".join(point["positive"])
    rule = f"An image is called {positive} if the probability of that is {_threshold(point)}."
    if len(metrics["classes"]) > 2:
        rule += (
            " Its class is then the likeliest on that side. Sensitivity, specificity, precision and"
            " F1 are this call's, unless a class is named."
        )
    return rule


def patient_sentence(metrics: Metrics) -> str:
    """Say how the result ``by_patient`` came about, or why there is none."""
    patients, unit = metrics["by_patient"], unit_of(metrics)
    if "accuracy" not in patients:
        return (
            f"There is no result by {unit}, because {patients['mixed']} of them have images with"
            " different labels. Naming the diseased classes with --positive gives one."
        )
    text = POOLING[patients.get("pooling", "mean")].format(unit=unit)
    if patients["mixed"]:  # Format 1.
        text += f" Left out, because their images have different labels: {patients['mixed']}."
    if has_threshold(patients):
        text += (
            f" A {unit} is truly positive if any image is, and is called positive at"
            f" {_threshold(patients['operating_point'])}."
        )
    return text


def call_counts(point: Metrics, unit: str) -> str:
    (cleared, false_alarms), (missed, found) = point["confusion"]
    return (
        f"{found} of {found + missed} positive {unit} were found, and {false_alarms} of"
        f" {cleared + false_alarms} negative ones were called positive."
    )


def class_methods(run: Results) -> Iterator[str]:
    """End the methods paragraph: how classes were called, how they were scored, and the result."""
    about, metrics = run.description, run.metrics
    yield from _calibration(about["combiner"])
    if about["operating_point"]:
        yield "The threshold for a positive call maximised Youden's index on validation images."
    yield rule_sentence(metrics)
    yield "Test images played no part in any of these choices."
    if "accuracy" in metrics.get("by_patient", {}):
        yield patient_sentence(metrics)
    yield (
        "The 95% intervals are Clopper–Pearson intervals at the effective sample size that"
        " resampling whole groups gave. Accuracies were compared by an exact paired permutation"
        " test over groups, with Holm's correction."
    )
    figures = (
        f"{heading(metrics, name)} was {with_span(metrics, name)}" for name in headline(metrics)
    )
    yield f"By image, {', '.join(figures)}."


def _calibration(combiner: Mapping[str, Any]) -> Iterator[str]:
    if len({*combiner["weights"]}) > 1:
        yield "The members' probabilities were averaged with weights fitted out of fold."
    elif len(combiner["weights"]) > 1:
        yield "The members' probabilities were averaged equally."
    if combiner["temperature"] != 1:
        yield "A temperature, fitted out of fold, calibrated the result."
    if combiner.get("biases"):
        yield (
            "A bias for each class, fitted on validation images, brought the probabilities to the"
            " prevalence of the data that the model was fitted on."
        )
    else:
        yield "The probabilities were not corrected to the data's prevalence."


def _threshold(point: Metrics) -> str:
    used, saved = [*map(probability, point["thresholds"])], probability(point["threshold"])
    if used == [saved]:
        return f"{saved} or more, a threshold chosen on validation data"
    return (
        f"its fold's threshold or more ({' to '.join(dict.fromkeys([used[0], used[-1]]))}, chosen"
        f" on validation data; the saved model's is {saved})"
    )
