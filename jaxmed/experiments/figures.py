"""The figures of a comparison of optimizers."""

import itertools
import math
from pathlib import Path
from typing import Any

import numpy as np

from jaxmed.experiments.standings import Standings
from jaxmed.report.style import COLOURS, STYLE


def save_convergence(view: Standings, file: Path) -> None:
    """Plot each optimizer's median best value against evaluations, a panel for each problem."""
    import matplotlib as mpl
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    columns = min(len(view.problems), 4)
    rows = math.ceil(len(view.problems) / columns)
    width, height = max(3.1 * columns, 6.5), 2.3 * rows + (1.2 if rows > 1 else 2.2)
    with mpl.rc_context(STYLE):
        figure = Figure((width, height))
        margins = {"left": 0.8 / width, "right": 1 - 0.2 / width, "bottom": 0.6 / height}
        figure.subplots_adjust(**margins, top=1 - 0.85 / height, hspace=0.4, wspace=0.3)
        for p, problem in enumerate(view.problems):
            axes = figure.add_subplot(rows, columns, p + 1)
            medians = np.median(view.curves[p], axis=1)
            positive = medians[(medians > 0) & np.isfinite(medians)]
            if medians.min() >= 0 and positive.size and positive.max() > 30 * positive.min():
                medians = np.log10(np.maximum(medians, positive.min()))
                axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
                axes.yaxis.set_major_formatter(lambda power, _: f"1e{power:.0f}")
            looks = itertools.cycle(itertools.product(["-", "--", ":"], COLOURS))
            lines = [
                axes.plot(view.evaluations, curve, dashes, color=colour, linewidth=1.2)[0]
                for curve, (dashes, colour) in zip(medians, looks, strict=False)
            ]
            axes.xaxis.set_major_locator(MaxNLocator(4))
            axes.set_title(f"{problem}, shifted" if view.shifted[p] else problem)
        figure.legend(lines, view.optimizers, loc="upper center", ncols=6, frameon=False)
        figure.supxlabel("evaluations", y=0.1 / height)
        figure.supylabel("median best value, above the minimum where known", x=0.1 / width)
        figure.savefig(file)


def save_critical_difference(view: Standings, file: Path) -> None:
    """Place the optimizers by mean rank. A bar joins those that Nemenyi's test cannot part."""
    import matplotlib as mpl
    from matplotlib.figure import Figure

    order = np.argsort(view.ranking.mean_ranks, kind="stable")
    ranks, gap = view.ranking.mean_ranks[order], view.ranking.critical_difference
    count, bars = len(order), cliques(ranks, gap)
    first_label = 0.5 * len(bars) + 1
    bottom = first_label + math.ceil(count / 2)
    with mpl.rc_context(STYLE):
        figure = Figure((7, 0.9 + 0.22 * bottom))
        axes: Any = figure.add_subplot(
            xlim=(1, count), ylim=(bottom, 0), xticks=range(1, count + 1), yticks=[]
        )
        axes.spines[["left", "bottom"]].set_visible(False)
        axes.spines["top"].set_visible(True)
        axes.xaxis.tick_top()
        for place, (optimizer, rank) in enumerate(zip(order, ranks, strict=True)):
            on_left = place < count / 2
            y = first_label + (place if on_left else count - 1 - place)
            edge = 1 if on_left else count
            axes.plot([rank, rank, edge], [0, y, y], color="0.35", linewidth=0.8, clip_on=False)
            label = f" {view.optimizers[optimizer]} ({rank:.2f}) "
            axes.text(edge, y, label, ha="right" if on_left else "left", va="center")
        for level, (first, last) in enumerate(bars, start=1):
            axes.plot(
                ranks[[first, last]],
                [0.5 * level] * 2,
                color=COLOURS[0],
                linewidth=3,
                clip_on=False,
            )
        axes.set_title(f"Mean rank. Critical difference {gap:.2f} at 5%", pad=10)
        figure.savefig(file, bbox_inches="tight")


def cliques(ranks: np.ndarray, gap: float) -> list[tuple[int, int]]:
    """Return the first and last place of each longest run of sorted ``ranks`` within ``gap``."""
    lasts = np.searchsorted(ranks, ranks + gap, side="right") - 1
    return [
        (first, int(last))
        for first, last in enumerate(lasts)
        if last > first and (first == 0 or last > lasts[first - 1])
    ]
