"""A saved run's predictions, as a CSV file and perhaps a page."""

import functools
import itertools
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from jaxmed.data import Options, name_patients
from jaxmed.errors import JaxmedError, listing
from jaxmed.pipeline.queries import Query
from jaxmed.progress import SILENT, Progress
from jaxmed.report import CASES_START, POOLING, ExplainedCase, save_cases, save_csv, write_csv
from jaxmed.runs.edits import is_untouched
from jaxmed.runs.folder import load_run
from jaxmed.runs.pages import draw_case, draw_cases
from jaxmed.storage.folders import begins_with, prepare_file, whole_file
from jaxmed.targets import Exhibit


def write_predictions(
    run: Path,
    inputs: Sequence[Path],
    out: Path | None,
    *,
    by_patient: bool = False,
    explain: bool = False,
    progress: Progress = SILENT,
    path_column: str | None = None,
    group_column: str | None = None,
    group_pattern: str | None = None,
) -> None:
    """Write to ``out``, or to standard output. Only earlier predictions are ever replaced."""
    if (group_column or group_pattern) and not by_patient:
        raise JaxmedError("--group-column and --group-pattern go with --by-patient")
    page = (out or Path("predictions")).with_suffix(".html")
    if explain and page == out:
        raise JaxmedError("--out names the CSV file, and the page goes beside it")
    if out is not None:
        prepare_file(out, is_untouched)
    if explain:
        prepare_file(page, functools.partial(begins_with, CASES_START))
    ensemble = load_run(run)
    ungrouped = not by_patient or bool(group_pattern)
    options = Options(path_column=path_column, group_column=group_column, split_by_image=ungrouped)
    asked = Query.of(inputs, options)
    found = asked.found
    patients = name_patients(found, group_pattern) if by_patient and found.records else []
    answers = ensemble.answer(found, progress, progress.note)
    if not (paths := [*itertools.compress(asked.names, asked.has_image)]):
        raise JaxmedError(f"there are no images in {listing(inputs, 3)}")

    rows = asked.fill(ensemble.target, answers)
    if by_patient:
        pooling = POOLING[answers.pooling].format(unit="patient")
        progress.note(f"The patients come from {found.grouped_by}. {pooling}")
        (firsts, pooled), counts = answers.by_patient(patients), Counter(patients)
        rows = [
            {"patient": patients[i], "images": counts[patients[i]], "first_path": paths[i]} | cells
            for i, cells in zip(firsts, ensemble.target.table(pooled), strict=True)
        ]
    if out is None:
        write_csv(sys.stdout, rows)
    else:
        with whole_file(out) as draft:
            save_csv(draft, rows)
        progress.note(f"Wrote {len(rows)} predictions to {out}")

    if explain:

        def draw(exhibit: Exhibit) -> ExplainedCase:
            at = exhibit.position
            return draw_case(ensemble, exhibit, found.records[at].path, paths[at])

        exhibits, lead = ensemble.target.exhibits(answers)
        if not exhibits:
            raise JaxmedError("--explain has no page to write for this run's task")
        with whole_file(page) as draft:
            save_cases(draw_cases(draw, exhibits, progress), lead, draft)
        progress.note(f"Wrote Grad-CAM for {len(exhibits)} of {len(paths)} images to {page}")
