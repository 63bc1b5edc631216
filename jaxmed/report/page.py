"""``report.html``: one offline page for one run or several. It holds no image, path or patient."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from jaxmed.report import charts
from jaxmed.report.charts import Chart, as_svg
from jaxmed.report.classes import headings, sentences
from jaxmed.report.classes.charts import class_charts
from jaxmed.report.html import page_start, save_page
from jaxmed.report.methods import methods, split_sentence
from jaxmed.report.results import Metrics, Results, has_classes, metric_names, model_rows, unit_of
from jaxmed.report.trials import read_trials

REPORT_START = page_start("report")


def save_report(
    runs: Sequence[Results],
    file: Path,
    figures: Path | None = None,
    comparisons: Mapping[str, Metrics] | None = None,
) -> None:
    """Write the page, and the first run's figures into the folder ``figures``.

    ``comparisons`` are with the first run, by the other runs' names.
    """
    drawn = [[*_charts(run)] for run in runs]
    save_page(
        "report",
        file,
        runs=[*zip(runs, drawn, strict=True)],
        comparisons=comparisons or {},
        methods=methods,
        split_sentence=split_sentence,
        model_rows=model_rows,
        metric_names=metric_names,
        has_classes=has_classes,
        headings=headings,
        sentences=sentences,
        unit_of=unit_of,
    )
    if figures is not None:
        figures.mkdir()
        for section, caption, svg in drawn[0]:
            name = re.sub(r"\W+", "-", f"{section} {caption}").lower()
            (figures / f"{name}.svg").write_text(svg, encoding="utf-8")


def _charts(run: Results) -> Iterator[Chart]:
    if has_classes(run.metrics):
        yield from class_charts(run.metrics)
    for name, member in ({} if run.is_external else run.description["members"]).items():
        if history := member.get("autoencoder_history"):
            yield Chart("training", f"{name} autoencoder", as_svg(charts.training, [history]))
            yield Chart(
                "search", f"{name} channels", as_svg(charts.selection, member["selection_costs"])
            )
        if member.get("histories"):
            yield Chart("training", name, as_svg(charts.training, member["histories"]))
        if trials := read_trials(run.trials, name, member["space"]):
            yield Chart("search", name, as_svg(charts.search, trials, member["space"]))
