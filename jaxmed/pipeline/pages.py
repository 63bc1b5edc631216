"""A test's two pages, and which cases they show."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from jaxmed import hardware
from jaxmed.data import Dataset, Source, read_image
from jaxmed.data.images import Scaled
from jaxmed.pipeline.answers import Answers
from jaxmed.pipeline.assessing import Predictions
from jaxmed.pipeline.ensemble import Ensemble
from jaxmed.progress import Progress
from jaxmed.report import Case, Run, rule_sentence, save_cases, save_report

MISTAKES, SUCCESSES = 16, 8
PICTURE_SIDE = 224

Judge = tuple[Ensemble, np.ndarray]  # An ensemble, and the rows that it was tested on.


def save_pages(
    folder: Path,
    run: Run,
    dataset: Dataset,
    predictions: Predictions,
    judges: Sequence[Judge],
    progress: Progress,
) -> None:
    save_report([run], folder / "report.html", folder / "figures")

    def case(position: int) -> Case:
        row = predictions.rows[position]
        judge = next(ensemble for ensemble, rows in judges if row in rows)
        record, label = dataset.records[row], dataset.classes[dataset.labels[row]]
        return draw_case(judge, record.path, record.name, answers.where([position]), label)

    answers, rows = predictions.ensemble, predictions.rows
    chosen = [*_choose(answers, dataset.labels[rows], dataset.groups[rows])]
    wrong = np.count_nonzero(answers.predicted != dataset.labels[rows])
    lead = (
        f"{wrong} of {len(rows)} held-out images were called wrongly. The worst mistakes come"
        " first, from as many patients as possible, and then some right answers."
        f" {rule_sentence(run.metrics)}"
    )
    save_cases(draw_cases(case, chosen, progress), lead, folder / "cases.html")


def draw_case(
    ensemble: Ensemble, source: Source, name: str, answer: Answers, label: str = ""
) -> Case:
    """Explain the ``answer`` for one image."""
    named = dict(zip(ensemble.classes, answer.probabilities[0].tolist(), strict=True))
    predicted = ensemble.classes[answer.predicted.item()]
    call = None if answer.thresholds is None else (answer.risk.item(), answer.thresholds.item())
    picture = read_image(Scaled(source, ensemble.scale), PICTURE_SIDE, stretch=False)
    return Case(name, label, predicted, named, call, picture, ensemble.explain(source, predicted))


def draw_cases(draw: Callable[[int], Case], positions: list[int], progress: Progress) -> list[Case]:
    cases = []
    with progress.stage("Drawing Grad-CAM", len(positions)) as advance:
        for case in hardware.thread_map(draw, positions):
            cases.append(case)
            advance(1)
    return cases


def _choose(answers: Answers, labels: np.ndarray, groups: np.ndarray) -> Iterator[int]:
    """Yield the worst mistakes, taking turns by group, and then successes, by turns of class."""
    order = np.argsort(answers.probabilities[np.arange(len(labels)), labels], kind="stable")
    wrong = (answers.predicted != labels)[order]
    mistakes = {*_by_turns(order[wrong], groups)[:MISTAKES]}
    yield from (position for position in order if position in mistakes)
    yield from _by_turns(_by_turns(order[~wrong][::-1], groups), labels)[:SUCCESSES]


def _by_turns(positions: Iterable[int], kinds: np.ndarray) -> list[int]:
    """Put each kind's first before any kind's second."""
    turns: dict[int, Iterator[int]] = defaultdict(itertools.count)
    return sorted(positions, key=lambda position: next(turns[kinds[position]]))
