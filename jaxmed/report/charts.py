"""The charts of training and searches, each as the text of an SVG file."""

import io
import itertools
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxmed.report.html import data_uri
from jaxmed.report.style import COLOURS, STYLE
from jaxmed.report.trials import Trials

SVG_STYLE = {**STYLE, "svg.fonttype": "none", "svg.hashsalt": "jaxmed", "legend.frameon": False}


class Chart(NamedTuple):
    """A drawing, and the section of the page that it belongs in."""

    section: str
    caption: str
    svg: str

    @property
    def uri(self) -> str:
        return data_uri(self.svg.encode(), "svg+xml")


def as_svg(draw: Callable[..., None], *arguments: Any) -> str:
    """Call ``draw(figure, *arguments)`` on a new Matplotlib figure, and return it as SVG."""
    import matplotlib as mpl
    from matplotlib.figure import Figure

    # Matplotlib's font may lack a class name's script, but the browser sets the text.
    with mpl.rc_context(SVG_STYLE), warnings.catch_warnings(action="ignore"):
        draw(figure := Figure(), *arguments)
        figure.savefig(
            text := io.StringIO(), format="svg", bbox_inches="tight", metadata={"Date": None}
        )
    return text.getvalue()


def training(figure: Any, histories: Sequence[Mapping[str, Any]]) -> None:
    """The loss and each other metric by epoch, with a pair of lines for each inner fold."""
    names = [key.removeprefix("training_") for key in histories[0] if key.startswith("training_")]
    for axes, name in zip(_panels(figure, len(names), 2, 2.7), names, strict=True):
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


def _panels(figure: Any, count: int, columns: int, width: float) -> list[Any]:
    rows = math.ceil(count / columns)
    figure.set_size_inches(width * columns, 1.9 * rows - 0.3)
    figure.subplots_adjust(0, 0, 1, 1, wspace=0.22, hspace=0.45)
    return [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
