"""A test's two pages: the report, and some of its cases beside their heat maps."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from jaxmed import hardware
from jaxmed.data import Dataset, Source, read_image
from jaxmed.data.images import Scaled
from jaxmed.learning.ensemble import Ensemble
from jaxmed.progress import Progress
from jaxmed.report import ExplainedCase, Results, rule_sentence, save_cases, save_report
from jaxmed.targets import Exhibit, Predictions

PICTURE_SIDE = 224


def save_pages(
    folder: Path,
    results: Results,
    dataset: Dataset,
    predictions: Predictions,
    tests: Sequence[tuple[Ensemble, np.ndarray]],
    progress: Progress,
) -> None:
    """``tests`` has each fold's ensemble with the rows that it was tested on, and now explains."""
    save_report([results], folder / "report.html", folder / "figures")

    def draw(exhibit: Exhibit) -> ExplainedCase:
        row = predictions.rows[exhibit.position]
        ensemble, record = next(own for own, rows in tests if row in rows), dataset.records[row]
        return draw_case(ensemble, exhibit, record.path, record.name, record.label)

    target, rows = tests[0][0].target, predictions.rows
    truth, groups = target.encode(dataset)[rows], dataset.groups[rows]
    exhibits, lead = target.exhibits(predictions.ensemble, truth, groups)
    if exhibits:
        lead = f"{lead} {rule_sentence(results.metrics)}"
        save_cases(draw_cases(draw, exhibits, progress), lead, folder / "cases.html")


def draw_case(
    ensemble: Ensemble, exhibit: Exhibit, source: Source, name: str, label: str = ""
) -> ExplainedCase:
    """Put an image beside the heat maps of its answer."""
    _, output, probabilities, call = exhibit
    picture = read_image(Scaled(source, ensemble.scale), PICTURE_SIDE, stretch=False)
    maps = ensemble.explain(source, output)
    return ExplainedCase(name, label, output, probabilities, call, picture, maps)


def draw_cases(
    draw: Callable[[Exhibit], ExplainedCase], exhibits: Sequence[Exhibit], progress: Progress
) -> list[ExplainedCase]:
    cases = []
    with progress.stage("Drawing Grad-CAM", len(exhibits)) as advance:
        for case in hardware.thread_map(draw, exhibits):
            cases.append(case)
            advance(1)
    return cases
