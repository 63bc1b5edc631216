"""What the terminal, the pages and the methods paragraph all say, in the same words."""

from collections.abc import Mapping, Sequence

from jaxmed.report.numbers import probability
from jaxmed.report.results import Scores, has_threshold, unit_of

POOLING = {
    "mean": "A {unit}'s probabilities are the mean over the images.",
    "most suspicious": "A {unit}'s probabilities are those of the most suspicious image.",
}


def rule_sentence(metrics: Scores) -> str:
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


def patient_sentence(metrics: Scores) -> str:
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


def call_counts(point: Scores, unit: str) -> str:
    (cleared, false_alarms), (missed, found) = point["confusion"]
    return (
        f"{found} of {found + missed} positive {unit} were found, and {false_alarms} of"
        f" {cleared + false_alarms} negative ones were called positive."
    )


def describe_sizes(sizes: Sequence[Mapping[str, int]]) -> str:
    """Say how many images each of a member's networks used.

    >>> describe_sizes([{"train": 100, "validation": 51}, {"train": 101, "validation": 50}])
    '2 inner folds, each with 100–101 images for training and 50–51 for validation'
    """

    def count(part: str) -> str:
        counts = sorted(size[part] for size in sizes)
        return "–".join(dict.fromkeys(f"{end:,}" for end in (counts[0], counts[-1])))

    folds = f"{len(sizes)} inner folds, each with " if len(sizes) > 1 else ""
    return f"{folds}{count('train')} images for training and {count('validation')} for validation"


def _threshold(point: Scores) -> str:
    used, saved = [*map(probability, point["thresholds"])], probability(point["threshold"])
    if used == [saved]:
        return f"{saved} or more, a threshold chosen on validation data"
    return (
        f"its fold's threshold or more ({' to '.join(dict.fromkeys([used[0], used[-1]]))}, chosen"
        f" on validation data; the saved model's is {saved})"
    )
