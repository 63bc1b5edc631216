"""``report.html``: one offline page for one run or several. It holds no image, path or patient."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from jaxmed.report import charts, sentences
from jaxmed.report.html import data_uri, page_start, save_page
from jaxmed.report.methods import methods, split_sentence
from jaxmed.report.results import Results, Scores, has_threshold, model_rows, unit_of
from jaxmed.report.trials import read_trials

REPORT_START = page_start("report")


class Chart(NamedTuple):
    section: str
    caption: str
    svg: str

    @property
    def uri(self) -> str:
        return data_uri(self.svg.encode(), "svg+xml")


def save_report(
    runs: Sequence[Results],
    file: Path,
    figures: Path | None = None,
    comparisons: Mapping[str, Scores] | None = None,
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
        has_threshold=has_threshold,
        sentences=sentences,
        unit_of=unit_of,
    )
    if figures is not None:
        figures.mkdir()
        for section, caption, svg in drawn[0]:
            name = re.sub(r"\W+", "-", f"{section} {caption}").lower()
            (figures / f"{name}.svg").write_text(svg, encoding="utf-8")


def _charts(run: Results) -> Iterator[Chart]:
    draw, metrics = charts.as_svg, run.metrics
    for name, role, scores, _ in model_rows(metrics):
        if role != "baseline":
            section = "confusion" if role == "ensemble" else "member confusion"
            yield Chart(section, name, draw(charts.confusion, scores))
    if "confusion" in (patients := metrics.get("by_patient", {})):
        yield Chart("confusion", f"by {unit_of(metrics)}", draw(charts.confusion, patients))
    point = metrics["operating_point"] if has_threshold(metrics) else {}
    if "roc" in point:
        yield Chart("curves", "ROC of the call", draw(charts.call_roc, point))
    if metrics["roc"] and not (point and len(metrics["classes"]) == 2):
        yield Chart("curves", "ROC", draw(charts.roc, metrics))
    curve = metrics["reliability"], "highest probability", "share in that class"
    if point:
        curve = point["calibration"], "probability of positive", "share that were positive"
    yield Chart("curves", "reliability", draw(charts.reliability, *curve))
    for name, member in ({} if run.is_external else run.description["members"]).items():
        if history := member.get("autoencoder_history"):
            yield Chart("training", f"{name} autoencoder", draw(charts.training, [history]))
            yield Chart(
                "search", f"{name} channels", draw(charts.selection, member["selection_costs"])
            )
        if "histories" in member:
            yield Chart("training", name, draw(charts.training, member["histories"]))
        if trials := read_trials(run.trials, name, member["space"]):
            yield Chart("search", name, draw(charts.search, trials, member["space"]))
