"""What is said of made-up probabilities, in the metrics, the terminal and the report."""

import io
import json
import re

import numpy as np
import pytest
from drawing import texture
from PIL import Image
from rich.console import Console
from scipy import stats
from sklearn.metrics import confusion_matrix, precision_score, recall_score, roc_auc_score

from jaxmed import JaxmedError
from jaxmed.data import read_dataset
from jaxmed.data.audit.caveats import caveats
from jaxmed.data.audit.subgroups import find_subgroups
from jaxmed.learning.ensemble import Ensemble
from jaxmed.report import save_csv, summary
from jaxmed.targets import Classes
from jaxmed.targets.assessing import assess
from jaxmed.targets.classes.rules import CalibratedVote, CallingRule, OperatingPoint


def study(folder, by=(), sides=None, seeds=None, **columns):
    """Read a manifest with these columns, and a picture of its own for each row."""
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    for n, row in enumerate(rows):
        row["path"] = f"{n}.png"
        picture = texture(seeds[n] if seeds else n, sides[n] if sides else 32)
        Image.fromarray(picture).save(folder / row["path"])
    save_csv(folder / "labels.csv", rows)
    return read_dataset(folder / "labels.csv", by=by)


def assessed(dataset, probabilities, point=None):
    target, rule = Classes(dataset.classes), CallingRule(CalibratedVote([1.0]), point)
    ensemble = Ensemble(target, {"model": None}, rule, {"model": rule})
    predictions = ensemble.predictions(np.arange(len(dataset)), {"model": probabilities})
    return assess(target, rule, dataset, predictions, {})


def printed(metrics):
    Console(file=(text := io.StringIO()), width=80).print(summary(metrics))
    return " ".join(text.getvalue().split())


SICK = np.arange(60) % 3 == 0
GRADE = np.where((np.arange(60) < 15) & ~SICK, "low", "high")
RISK = stats.norm.cdf(np.random.default_rng(0).normal(SICK - 1.0))


@pytest.fixture(scope="module")
def lesions(tmp_path_factory):
    labels, folder = np.where(SICK, "malignant", "benign"), tmp_path_factory.mktemp("lesions")
    return study(folder, "grade", label=labels, patient=[f"P{n}" for n in range(60)], grade=GRADE)


def test_every_figure_is_the_positive_calls_own(lesions):
    metrics = assessed(lesions, np.c_[1 - RISK, RISK], OperatingPoint([1], 0.2, 0.2))
    called, high = RISK >= 0.2, GRADE == "high"
    for scores, rows in [
        (metrics, slice(None)),
        (metrics["members"]["model"], slice(None)),
        (metrics["by"]["grade"]["high"], high),
    ]:
        pair = SICK[rows], called[rows]
        assert scores["sensitivity"] == recall_score(*pair)
        assert scores["specificity"] == recall_score(*pair, pos_label=False)
        assert scores["precision"] == precision_score(*pair)
        assert scores["confusion"] == confusion_matrix(*pair).tolist()
        assert scores["auc"] == pytest.approx(roc_auc_score(SICK[rows], RISK[rows]))
        for name, interval in scores["operating_point"]["intervals"].items():
            assert scores["intervals"][name] == pytest.approx(interval)
    low = metrics["by"]["grade"]["low"]
    assert [low[name] for name in ("sensitivity", "f1", "auc", "balanced_accuracy")] == [None] * 4
    assert low["specificity"] == np.mean(~called[~high])
    assert json.loads(json.dumps(metrics, allow_nan=False)) == metrics
    text = printed(metrics)
    assert f"model {100 * metrics['sensitivity']:.1f} {100 * metrics['specificity']:.1f}" in text
    assert "low 10 0 undefined" in text
    assert "20.0% or more" in text


def test_without_a_positive_class_the_means_are_called_means(lesions):
    metrics = assessed(lesions, np.c_[1 - RISK, RISK])
    assert metrics["sensitivity"] == pytest.approx(recall_score(SICK, RISK > 0.5, average="macro"))
    assert re.search(r"mean model accuracy balanced AUC F1 .* A mean is over", printed(metrics))


def test_among_several_classes_the_threshold_picks_the_side_and_the_likeliest_the_class():
    probabilities = np.array([[0.7, 0.1, 0.2], [0.8, 0.15, 0.05], [0.2, 0.45, 0.35]])
    assert OperatingPoint([1, 2], 0.25, 1)(probabilities).predicted.tolist() == [2, 0, 1]
    rows = Classes(tuple("abc")).table(OperatingPoint([1, 2], 0.9, 1)(probabilities))
    assert {(row["predicted"], row["positive"], row["threshold"]) for row in rows} == {
        ("a", False, 0.9)
    }


def test_a_cancer_on_one_slice_is_found_and_no_patient_is_left_out(tmp_path):
    patients = np.arange(60) // 6
    shows = (patients < 4) & (np.arange(60) % 6 == patients)
    labels = np.where(shows, "cancer", "normal")
    dataset = study(tmp_path, label=labels, patient=[f"P{n}" for n in patients])
    risk = np.where(shows, 0.9, np.where(patients < 4, 0.02, 0.3))  # The means are the wrong way.
    point = OperatingPoint.fit([0], np.c_[risk, 1 - risk], dataset.labels, patients)
    assert point.patient_threshold == pytest.approx(0.6)
    risk[0] = 0.1  # The first patient's one slice is missed.
    scores = assessed(dataset, np.c_[risk, 1 - risk], point)["by_patient"]
    assert scores["operating_point"]["confusion"] == [[6, 0], [1, 3]]
    assert (scores["images"], scores["mixed"], scores["sensitivity"]) == (10, 0, 0.75)

    unnamed = assessed(dataset, np.c_[risk, 1 - risk])
    assert unnamed["by_patient"] == {"mixed": 4}
    assert "no result by patient, because 4 of them" in printed(unnamed)


def test_duplicates_conflicts_and_shortcuts_are_said_without_a_name(tmp_path):
    labels, seeds = ["a"] * 20 + ["b"] * 20, [0, 0, *range(2, 20), 2, *range(21, 40)]
    dataset = study(tmp_path, sides=[32] * 21 + [48] * 19, seeds=seeds, label=labels)
    text = " ".join(caveats(dataset, np.arange(40), True))
    assert "Duplicates of another image: 2 of the 40" in text
    assert "conflicting labels: 1, holding 2 images" in text
    assert "size alone predicts the class" in text
    assert ".png" not in text


NAMES = ["Abara", "Brandt", "Chen", "Diaz", "Eze", "Faure", "Gill", "Haas", "Ito", "Jung"]


@pytest.mark.parametrize(
    ("heading", "values", "cause"),
    [
        ("Surname", NAMES[:2], "identify people"),
        ("last_name", NAMES[:2], "identify people"),
        ("Date of birth", ["1950-01-01", "1960-01-01"], "identify people"),
        ("Nazwisko", NAMES, "10 values among 20 patients"),
        ("Radiologist", ["Dr Gill", "Dr Ito"], "names of staff"),
        ("source", ["/home/gill/a", "/home/gill/b"], "paths"),
        ("age", range(40), "at most 30 values, and 'age' has 40"),
    ],
)
def test_a_column_that_could_identify_is_refused_with_its_reason(heading, values, cause, tmp_path):
    cells = {heading: np.resize(values, 40), "patient": [f"P{n % 20}" for n in range(40)]}
    with pytest.raises(JaxmedError, match=cause):
        find_subgroups(study(tmp_path, heading, label="ab" * 20, **cells))


def test_ordinary_columns_pass_and_a_value_of_one_patient_is_not_shown(tmp_path):
    columns = {"Site name": ["North"] * 6 + ["Mrs Chen", ""], "reader": ["R1", "R2"] * 4}
    found = find_subgroups(study(tmp_path, [*columns], label="ab" * 4, **columns))
    assert found["Site name"].tolist() == ["North"] * 6 + ["(one patient each)", "(blank)"]
    assert found["reader"].tolist() == columns["reader"]
