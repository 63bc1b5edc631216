"""The results of a comparison of optimizers, as tables."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float
from rich import box
from rich.table import Table
from rich.text import Text

from jaxmed.experiments.ranking import Ranking

VERDICTS = {1: "win", 0: "tie", -1: "loss"}
LATEX_SIGNS = {1: "$+$", 0: r"$\approx$", -1: "$-$"}
LATEX_NAMES = {
    "\\": "backslash",
    "~": "asciitilde",
    "^": "asciicircum",
    "<": "less",
    ">": "greater",
}


@dataclass(frozen=True)
class Standings:
    """One view of a comparison: every problem shifted where it can be, or none."""

    optimizers: Sequence[str]
    problems: Sequence[str]
    shifted: Sequence[bool]
    evaluations: Float[np.ndarray, " generation"]
    curves: Float[np.ndarray, "problem optimizer seed generation"]
    ranking: Ranking

    def spread(self, problem: int, optimizer: int) -> tuple[float, float]:
        """Return the mean and the sample deviation of the final values."""
        final = self.curves[problem, optimizer, :, -1]
        has_deviation = len(final) > 1 and np.isfinite(final).all()
        return float(final.mean()), float(final.std(ddof=1)) if has_deviation else np.nan

    def record(self, optimizer: int) -> str:
        """Return an optimizer's wins, ties and losses against the first."""
        counts = (np.sum(self.ranking.verdicts[:, optimizer] == verdict) for verdict in VERDICTS)
        return "/".join(map(str, counts)) if optimizer else ""


def summary_rows(views: Mapping[str, Standings]) -> list[dict[str, Any]]:
    """Return a row for each problem, shift and optimizer."""
    rows = {}
    for view in views.values():
        for p, o in np.ndindex(view.ranking.ranks.shape):
            mean, deviation = view.spread(p, o)
            rows[p, not view.shifted[p], o] = {
                "problem": view.problems[p],
                "shifted": view.shifted[p],
                "optimizer": view.optimizers[o],
                "mean": mean,
                "deviation": deviation,
                "median": float(np.median(view.curves[p, o, :, -1])),
                "rank": float(view.ranking.ranks[p, o]),
                "against_first": VERDICTS[view.ranking.verdicts.item(p, o)] if o else "",
            }
    return [rows[key] for key in sorted(rows)]


def statistics(view: Standings) -> dict[str, Any]:
    ranking, names = view.ranking, view.optimizers
    return {
        "blocks": ranking.blocks,
        "mean_ranks": dict(zip(names, ranking.mean_ranks.tolist(), strict=True)),
        "wins_ties_losses": {name: view.record(o) for o, name in enumerate(names) if o},
        "friedman": {"statistic": ranking.friedman_statistic, "p": ranking.friedman_p},
        "critical_difference": ranking.critical_difference,
        "wilcoxon_holm": [
            {"optimizers": [names[i], names[j]], "p": p} for (i, j), p in ranking.pairwise.items()
        ],
    }


def standings_table(views: Mapping[str, Standings]) -> Table:
    """Lay out each optimizer's mean rank and record, with the views side by side."""
    main = next(iter(views.values()))
    tests = [f"Friedman p = {view.ranking.friedman_p:.2g} ({name})" for name, view in views.items()]
    notes = [
        f"w/t/l: wins, ties and losses against {main.optimizers[0]}.",
        f"{', '.join(tests)}. Ranks more than {main.ranking.critical_difference:.2f} apart differ.",
    ]
    table = Table(caption=Text("\n".join(notes)), caption_justify="left", box=box.SIMPLE_HEAD)
    table.add_column("optimizer")
    single = len(main.problems) == 1
    for name in views:
        for heading in (f"{name} rank", *["mean"] * single, "w/t/l"):
            table.add_column(heading, justify="right")
    for o in np.argsort(main.ranking.mean_ranks, kind="stable"):
        cells = []
        for view in views.values():
            mean = [f"{view.spread(0, o)[0]:.4g}"] * single
            cells += [f"{view.ranking.mean_ranks[o]:.2f}", *mean, view.record(o)]
        table.add_row(Text(main.optimizers[o]), *cells)
    return table


def latex_table(view: Standings) -> str:
    """Return a booktabs table of means and deviations, with the best of each problem in bold."""
    ranking, columns = view.ranking, range(len(view.optimizers))

    def row(*cells: str) -> str:
        return " & ".join(cells) + r" \\"

    body = []
    for p, problem in enumerate(view.problems):
        means, deviations = [], []
        for o in columns:
            mean, deviation = view.spread(p, o)
            is_best = ranking.ranks[p, o] == ranking.ranks[p].min()
            text = rf"\textbf{{{mean:.2e}}}" if is_best else f"{mean:.2e}"
            means.append(f"{text} {LATEX_SIGNS[ranking.verdicts[p, o]]}" if o else text)
            deviations.append("" if np.isnan(deviation) else f"({deviation:.2e})")
        body += [row(_escape(problem), *means), row("", *deviations)]
    lines = [
        "% Needs booktabs. Means, with deviations in brackets. Signs are against the first column.",
        rf"\begin{{tabular}}{{l{'r' * len(columns)}}}",
        r"\toprule",
        row("Problem", *map(_escape, view.optimizers)),
        r"\midrule",
        *body,
        r"\midrule",
        row("Mean rank", *(f"{rank:.2f}" for rank in ranking.mean_ranks)),
        row("Wins/ties/losses", *map(view.record, columns)),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _escape(text: str) -> str:
    def spell(match: re.Match[str]) -> str:
        symbol = match[0]
        return rf"\text{LATEX_NAMES[symbol]}{{}}" if symbol in LATEX_NAMES else rf"\{symbol}"

    return re.sub(r"[\\~^<>&%$#_{}]", spell, text)
