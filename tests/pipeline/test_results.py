"""One run with a rare disease and inner folds, and whether all that it writes agrees."""

import csv
import io
import json
import re
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from tiny_members import on_pixels

import jaxmed
from jaxmed import JaxmedError
from jaxmed.pipeline.predicting import write_predictions
from jaxmed.pipeline.reporting import write_report
from jaxmed.progress import Progress
from jaxmed.report import read_csv, save_csv
from jaxmed.report.trials import read_trials
from jaxmed.runs import folder
from jaxmed.search import Choice, Log, Search
from jaxmed.training import Stage, Trainer

STORED = Path(__file__).parents[1] / "reference" / "run-format-1"
PREVALENCE = 0.1


def draw(count, seed):
    """Noise, a little redder in every tenth image, so that no model can be sure."""
    sick = np.arange(count) % 10 == 0
    images = np.random.default_rng(seed).normal(120, 30, (count, 8, 8, 3))
    images[sick, ..., 0] += 6
    return images.clip(0, 255).astype(np.uint8), np.where(sick, "ill", "well")


def write_manifest(folder, patients, seed):
    rows = []
    for n, (image, label) in enumerate(zip(*draw(len(patients), seed), strict=True)):
        Image.fromarray(image).save(folder / f"{n}.png")
        rows.append({"path": f"{n}.png", "label": label, "patient": patients[n]})
    save_csv(folder / "labels.csv", rows)
    return folder / "labels.csv"


def with_inner_folds(budget):
    space = {"learning_rate": Log(1e-3, 2e-3), "batch_size": Choice(32)}
    search = {"space": space, "search": Search("woa", 2, 1), "stages": (Stage(3),)}
    return [replace(on_pixels(budget)[0], fixed={"units": 8}, inner_folds=3, **search)]


class Notes(Progress, list):
    note = list.append


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    """The run's folder, what it said, and how many images each of its trainers was given."""
    folder, notes, sizes = tmp_path_factory.mktemp("rare"), Notes(), []
    manifest, start = write_manifest(folder, [f"P{n:03}" for n in range(300)], 0), Trainer.__init__

    def watch(trainer, network, training, validation, *rest, **options):
        sizes.append({"train": len(training.labels), "validation": len(validation.labels)})
        start(trainer, network, training, validation, *rest, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Trainer, "__init__", watch)
        jaxmed.fit(manifest, with_inner_folds, positive="ill", out=folder / "run", progress=notes)
    return folder / "run", notes, sizes


@pytest.fixture
def run(watched):
    return watched[0]


def test_probabilities_are_at_the_datas_prevalence_with_or_without_inner_folds(run):
    new = draw(1000, 1)[0]
    for classifier in (jaxmed.load(run), jaxmed.fit(draw(600, 2), on_pixels)):
        assert classifier.predict_proba(new)[:, 0].mean() == pytest.approx(PREVALENCE, abs=0.04)


def test_the_files_the_pages_and_python_follow_one_rule(run, tmp_path):
    classifier, rows = jaxmed.load(run), read_csv(run / "predictions.csv")
    threshold, files = classifier.operating_point.threshold, [run.parent / r["path"] for r in rows]
    risk = np.array([float(row["p_ill"]) for row in rows])
    expected = np.where(risk >= threshold, "ill", "well").tolist()
    assert expected != np.where(risk >= 0.5, "ill", "well").tolist()
    write_predictions(run, files, tmp_path / "again.csv")
    for table in (rows, read_csv(tmp_path / "again.csv")):
        assert [(r["predicted"], r["positive"], float(r["threshold"])) for r in table] == [
            (name, str(name == "ill"), threshold) for name in expected
        ]
    assert classifier.predict(files).tolist() == expected
    wrong = sum(row["label"] != name for row, name in zip(rows, expected, strict=True))
    assert classifier.metrics["accuracy"] == pytest.approx(1 - wrong / len(rows))
    cases, report = ((run / f"{page}.html").read_text() for page in ("cases", "report"))
    assert f"{wrong} of {len(rows)} held-out images were called wrongly" in cases
    assert cases.count("Wrong:") == min(wrong, 16)
    for page in (cases, report):
        shown = re.search(r"called ill if the probability of that is ([\d.]+)%", page)[1]
        assert float(shown) == pytest.approx(100 * threshold, abs=0.05)


def test_the_counts_are_the_ones_that_the_trainers_were_given(watched):
    run, notes, sizes = watched
    assert sizes == [{"train": 180, "validation": 90}] * 3
    assert json.loads((run / "run.json").read_text())["members"]["a"]["sizes"] == sizes
    uses = Counter((row["split"], row["inner_fold"]) for row in read_csv(run / "split.csv"))
    assert uses == {("test", ""): 30, **{("train", fold): 90 for fold in "123"}}
    words = "3 inner folds, each with 180 images for training and 90 for validation"
    assert words in notes[0]
    assert words in (run / "report.html").read_text()


def test_an_evaluation_asks_about_patients_whose_names_the_run_has(run, tmp_path):
    split = read_csv(run / "split.csv")
    fitted, tested = ([r["group"] for r in split if r["split"] == s] for s in ("train", "test"))
    retyped = [f"p{int(name[1:])}" for name in fitted[1:4]]
    names = [tested[0], *retyped, *(f"Q{n}" for n in range(16))]
    manifest = write_manifest(tmp_path, names, 3)
    with pytest.raises(JaxmedError, match=rf"3 of these \({retyped[0]}.*--same-patients.*--other"):
        jaxmed.evaluate(run, manifest)
    assert jaxmed.evaluate(run, manifest, same_patients=False)["images"] == 20
    metrics = jaxmed.evaluate(run, manifest, same_patients=True, out=tmp_path / "out")
    assert (metrics["images"], metrics["left_out"]) == (17, {"fitted_on": 0, "same_patient": 3})
    page = (tmp_path / "out" / "report.html").read_text()
    assert "fitted on 270 images" in page
    assert retyped[0] not in " ".join(metrics["warnings"])


def test_the_files_that_are_passed_on_make_a_report(run, tmp_path):
    (sent := tmp_path / "sent").mkdir()
    for name in ("run.json", "metrics.json"):
        shutil.copy(run / name, sent)
    write_report([sent, run], tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert page.count(f"<b>{100 * jaxmed.load(run).metrics['specificity']:.1f}%") >= 2
    assert "trials.csv, which this run's folder lacks" in page


def as_excel_saves(cell):
    return f"{float(cell):.5E}".replace(".", ",") if re.fullmatch(r"\d\.[\de-]+", cell) else cell


@pytest.mark.parametrize(
    ("encoding", "separator", "change"),
    [
        ("utf-8-sig", ",", str),
        ("utf-8", ";", as_excel_saves),
        ("utf-8", "\t", lambda cell: f"{cell}.0" if cell.isdecimal() else cell),
    ],
)
def test_trials_read_the_same_after_a_spreadsheet_saves_them(encoding, separator, change, tmp_path):
    rows = [*csv.reader((STORED / "trials.csv").read_text().splitlines())]
    writer = csv.writer(text := io.StringIO(), delimiter=separator)
    writer.writerows([[*map(change, row), "é"] for row in rows] + [[""] * 3])
    (tmp_path / "trials.csv").write_bytes(text.getvalue().encode(encoding))
    space = json.loads((STORED / "run.json").read_text())["members"]["lvm"]["space"]
    trials = read_trials(folder.read_rows(tmp_path / "trials.csv"), "lvm", space)
    np.testing.assert_allclose(trials.fitness, [1.522051, 1.247758, 1.132157, 1.280961], rtol=1e-5)
    sizes = np.take(space["batch_size"]["options"], trials.values["batch_size"].astype(int))
    assert sizes.tolist() == [64, 16, 128, 16]


def test_a_table_that_was_saved_in_another_encoding_is_refused_by_name(tmp_path):
    trials = shutil.copytree(STORED, tmp_path / "run") / "trials.csv"
    trials.write_text(trials.read_text(), "utf-16")
    with pytest.raises(JaxmedError, match=r"trials\.csv is not UTF-8"):
        write_report([trials.parent], tmp_path / "report.html")


def test_a_report_does_without_the_columns_that_were_deleted(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "copy", ignore=shutil.ignore_patterns("model"))
    for name, column in [("trials.csv", "learning_rate"), ("predictions.csv", "label")]:
        rows = read_csv(run / name)
        save_csv(copy / name, [{k: v for k, v in row.items() if k != column} for row in rows])
    write_report([run, copy], tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text().count('alt="search: a"') == 2


def test_a_run_of_format_1_keeps_its_threshold_and_its_mean_and_is_reported_as_it_was(
    tmp_path, probabilities
):
    rows = read_csv(STORED / "predictions.csv")
    answers = jaxmed.load(STORED).operating_point(probabilities(rows))
    assert [str(label == 1) for label in answers.predicted] == [row["positive"] for row in rows]
    pooled = answers.by_patient(["one"] * len(rows))[1].probabilities
    np.testing.assert_allclose(pooled[0], probabilities(rows).mean(axis=0))
    write_report([STORED], tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "<th>mean sensitivity</th>" in page
    assert "Only its positive call follows the threshold" in page
