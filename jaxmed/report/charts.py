"""The figures of a run, each as the text of an SVG file."""

import io
import itertools
import math
import textwrap
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from jaxmed.report.numbers import percent, probability
from jaxmed.report.results import Scores
from jaxmed.report.style import COLOURS, STYLE
from jaxmed.report.trials import Trials

SVG_STYLE = {**STYLE, "svg.fonttype": "none", "svg.hashsalt": "jaxmed", "legend.frameon": False}
MOST_LABELLED = 16  # More classes than this get no numbers in their cells, and no legend.


def as_svg(draw: Callable[..., None], *arguments: Any) -> str:
    import matplotlib as mpl
    from matplotlib.figure import Figure

    # Matplotlib's font may lack a class name's script, but the browser sets the text.
    with mpl.rc_context(SVG_STYLE), warnings.catch_warnings(action="ignore"):
        draw(figure := Figure(), *arguments)
        figure.savefig(
            text := io.StringIO(), format="svg", bbox_inches="tight", metadata={"Date": None}
        )
    return text.getvalue()


def confusion(figure: Any, scores: Scores) -> None:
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


def roc(figure: Any, metrics: Scores) -> None:
    axes = _unit_square(figure, "1 − specificity", "sensitivity")
    looks = itertools.cycle(itertools.product(["-", "--", ":"], COLOURS))
    lines = [
        axes.plot(*curve.values(), dashes, color=colour, linewidth=1.4, clip_on=False)[0]
        for curve, (dashes, colour) in zip(metrics["roc"].values(), looks, strict=False)
    ]
    labels = [f"{_short(c)}, AUC {percent(metrics['classes'][c]['auc'])}" for c in metrics["roc"]]
    axes.legend(lines, labels[:MOST_LABELLED], loc="lower right", fontsize=8)


def call_roc(figure: Any, point: Scores) -> None:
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


def training(figure: Any, histories: Sequence[Mapping[str, Any]]) -> None:
    """Loss and the other metric by epoch, with a pair of lines for each inner fold."""
    names = [key.removeprefix("training_") for key in histories[0] if key.startswith("training_")]
    for axes, name in zip(_panels(figure, 2, 2, 2.7), names, strict=True):
        for history, (part, colour) in itertools.product(
            histories, zip(["training", "validation"], COLOURS, strict=False)
        ):
            values = np.array(history[f"{part}_{name}"], float)
            epochs, best = (
                np.arange(len(values)) + 1,
                np.nanargmin(np.array(history["validation_loss"], float)),
            )
            axes.plot(
                epochs, values, "o-", color=colour, lw=1.1, ms=3.5, markevery=[best], label=part
            )
        axes.set(xlabel="epoch", title=name.replace("_", " "))
        axes.locator_params("x", integer=True, nbins=5)
    axes.legend(handles=axes.lines[:2])


def search(figure: Any, trials: Trials, space: Mapping[str, Mapping[str, Any]]) -> None:
    """The best loss so far, and then the loss against each hyperparameter."""
    fitness = trials.fitness.copy()
    fitness[~np.isfinite(fitness)] = np.nan
    best = np.arange(len(fitness)) == np.nanargmin(fitness)
    low, high = np.nanmin(fitness), min(np.nanmax(fitness), 4 * np.nanmedian(fitness))
    shown, colours = np.minimum(fitness, high), np.where(best, COLOURS[1], COLOURS[0])
    first, *others = panels = _panels(figure, 1 + len(space), 2 if len(space) < 4 else 3, 1.9)
    order = np.arange(len(fitness)) + 1
    first.step(order, np.fmin.accumulate(shown), where="post", color=COLOURS[1], linewidth=1.2)
    first.scatter(order, shown, 12, colours, alpha=0.8, linewidths=0)
    first.set(xlabel="candidate", ylabel="validation loss")
    first.locator_params("x", integer=True, nbins=4)
    for axes, (name, dimension) in zip(others, space.items(), strict=True):
        places, ticks, labels = _along(dimension, trials.values[name])
        axes.scatter(places, shown, 12 + 20 * best, colours, alpha=0.8, linewidths=0)
        margin = 0.12 * (np.ptp(ticks) or 1)
        axes.set_xticks(ticks, labels)
        axes.set(xlabel=name.replace("_", " "), xlim=(ticks[0] - margin, ticks[-1] + margin))
    for axes in panels:
        axes.set_ylim(low - 0.08 * (high - low) - 1e-6, high + 0.08 * (high - low) + 1e-6)
        axes.locator_params("y", nbins=3)
        axes.tick_params(labelleft=axes.get_subplotspec().is_first_col())


def selection(figure: Any, costs: Sequence[float]) -> None:
    (axes,) = _panels(figure, 1, 1, 3)
    axes.plot(np.arange(len(costs)) + 1, costs, color=COLOURS[1])
    axes.set(xlabel="generation", ylabel="best cost of a channel mask")


def _along(dimension: Mapping[str, Any], values: np.ndarray) -> tuple[Any, Any, list[str]]:
    """Return the values' places on a dimension's axis, and its ticks with their labels."""
    if dimension["type"] == "Choice":
        return values, np.arange(len(dimension["options"])), [*map(str, dimension["options"])]
    scale: Any = np.log10 if dimension["type"] == "Log" else np.asarray
    ends = [dimension["low"], dimension["high"]]
    return scale(values), scale(ends), [f"{end:g}" for end in ends]


def _unit_square(figure: Any, across: str, up: str) -> Any:
    figure.set_size_inches(3.2, 3.2)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 1), ylim=(0, 1), xlabel=across, ylabel=up)
    axes.plot([0, 1], [0, 1], color="0.8", linewidth=0.8)
    return axes


def _panels(figure: Any, count: int, columns: int, width: float) -> list[Any]:
    rows = math.ceil(count / columns)
    figure.set_size_inches(width * columns, 1.9 * rows - 0.3)
    figure.subplots_adjust(0, 0, 1, 1, wspace=0.22, hspace=0.45)
    return [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def _short(name: str) -> str:
    return name if len(name) <= 28 else f"{name[:13]}…{name[-14:]}"


def _wrapped(name: str) -> str:
    return "\n".join(textwrap.wrap(_short(name).replace("_", "_ "), 14)).replace("_ ", "_")
