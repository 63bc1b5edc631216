"""The charts of a classifier's test: confusion matrices, ROC curves and reliability."""

import itertools
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from jaxmed.report.charts import Chart, as_svg
from jaxmed.report.classes.headings import has_threshold
from jaxmed.report.numbers import percent, probability
from jaxmed.report.results import Metrics, model_rows, unit_of
from jaxmed.report.style import COLOURS

MOST_LABELLED = 16  # More classes than this get no numbers in their cells, and no legend.


def class_charts(metrics: Metrics) -> Iterator[Chart]:
    """Draw each chart that ``metrics.json`` has the numbers for."""
    for name, role, scores, _ in model_rows(metrics):
        if role != "baseline":
            section = "confusion" if role == "ensemble" else "member confusion"
            yield Chart(section, name, as_svg(confusion, scores))
    if "confusion" in (patients := metrics.get("by_patient", {})):
        yield Chart("confusion", f"by {unit_of(metrics)}", as_svg(confusion, patients))
    point = metrics["operating_point"] if has_threshold(metrics) else {}
    if "roc" in point:
        yield Chart("curves", "ROC of the call", as_svg(call_roc, point))
    if metrics["roc"] and not (point and len(metrics["classes"]) == 2):
        yield Chart("curves", "ROC", as_svg(roc, metrics))
    curve = metrics["reliability"], "highest probability", "share in that class"
    if point:
        curve = point["calibration"], "probability of positive", "share that were positive"
    yield Chart("curves", "reliability", as_svg(reliability, *curve))


def confusion(figure: Any, scores: Metrics) -> None:
    """Counts, and their share of the true class."""
    counts, names = np.array(scores["confusion"]), [*map(_wrapped, scores["classes"])]
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    side = max(2.6, len(names) * (0.52 if len(names) <= MOST_LABELLED else 0.2))
    figure.set_size_inches(side, side)
    axes = figure.add_axes((0, 0, 1, 1), xlabel="predicted", ylabel="true")
    axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1.1, edgecolors="white", linewidth=1)
    ticks, slant = np.arange(len(names)) + 0.5, len(names) > 3
    axes.set_xticks(ticks, names, rotation=90 * slant)
    axes.set_yticks(ticks, names)
    axes.tick_params(length=0)
    axes.invert_yaxis()
    axes.spines[:].set_visible(False)
    for (row, column), share in np.ndenumerate(shares if len(names) <= MOST_LABELLED else []):
        text = f"{counts[row, column]}\n{share:.0%}" if share else "0"
        colour = "white" if share > 0.6 else "black" if share else "0.6"
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=colour)


def roc(figure: Any, metrics: Metrics) -> None:
    axes = _unit_square(figure, "1 − specificity", "sensitivity")
    looks = itertools.cycle(itertools.product(["-", "--", ":"], COLOURS))
    lines = [
        axes.plot(*curve.values(), dashes, color=colour, linewidth=1.4, clip_on=False)[0]
        for curve, (dashes, colour) in zip(metrics["roc"].values(), looks, strict=False)
    ]
    labels = [f"{_short(c)}, AUC {percent(metrics['classes'][c]['auc'])}" for c in metrics["roc"]]
    axes.legend(lines, labels[:MOST_LABELLED], loc="lower right", fontsize=8)


def call_roc(figure: Any, point: Metrics) -> None:
    """The positive classes against the rest, with a dot where the threshold put the call."""
    axes = _unit_square(figure, "1 − specificity", "sensitivity")
    line = {"color": COLOURS[0], "linewidth": 1.4, "label": f"AUC {percent(point['auc'])}"}
    axes.plot(*point["roc"].values(), **line, clip_on=False)
    first, *others = point["thresholds"]
    label = "each fold's threshold" if others else f"threshold {probability(first)}"
    place = 1 - point["specificity"], point["sensitivity"]
    axes.plot(*place, "o", color=COLOURS[1], label=label, clip_on=False)
    axes.legend(loc="lower right", fontsize=8)


def reliability(figure: Any, curve: Mapping[str, Sequence[float]], across: str, up: str) -> None:
    """A dot for each bin of probability, with an area in proportion to its images."""
    axes = _unit_square(figure, across, up)
    said, observed, images = map(np.array, curve.values())
    axes.plot(said, observed, color=COLOURS[0], linewidth=1)
    sizes = 6 + 300 * images / images.sum()
    axes.scatter(said, observed, sizes, color=COLOURS[0], alpha=0.8, clip_on=False)


def _unit_square(figure: Any, across: str, up: str) -> Any:
    figure.set_size_inches(3.2, 3.2)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 1), ylim=(0, 1), xlabel=across, ylabel=up)
    axes.plot([0, 1], [0, 1], color="0.8", linewidth=0.8)
    return axes


def _short(name: str) -> str:
    return name if len(name) <= 28 else f"{name[:13]}…{name[-14:]}"


def _wrapped(name: str) -> str:
    return "\n".join(textwrap.wrap(_short(name).replace("_", "_ "), 14)).replace("_ ", "_")
