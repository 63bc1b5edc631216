import html
import json
import re
from xml.etree import ElementTree

import pytest

from jaxmed.report import REPORT_START, Results, charts, save_report


@pytest.fixture
def page(tmp_path, monkeypatch):
    """A function from runs to their page. Its charts are blank, since drawing takes seconds."""
    monkeypatch.setattr("jaxmed.report.page.as_svg", lambda *_: "")
    monkeypatch.setattr("jaxmed.report.classes.charts.as_svg", lambda *_: "")

    def write(*runs, **options):
        save_report(runs, tmp_path / "report.html", **options)
        return (tmp_path / "report.html").read_text("utf-8")

    return write


def rows(page):
    """Return each row of each table as its words, without the small print."""
    found = re.findall(r"<tr.*?</tr>", re.sub(r"<small>.*?</small>", "", page), re.DOTALL)
    return [" ".join(html.unescape(re.sub(r"<.*?>", " ", row)).split()) for row in found]


def sections(page):
    return re.findall(r"<h2>(.*?)</h2>", page)


def texts(svg):
    return [*filter(str.strip, ElementTree.fromstring(svg).itertext())]


@pytest.mark.parametrize("name", ["run-format-1", "released-0.2.0/auto", "released-0.2.0/papers"])
def test_a_stored_runs_classes_are_scored_as_its_predictions_count(
    name, page, stored_results, read_rows, request
):
    written = page(stored_results(name))
    assert written.startswith(REPORT_START)
    predictions = read_rows(request.path.parents[1] / "reference" / name / "predictions.csv")
    for label in ("healthy", "ring", "solid"):
        own = [row["predicted"] == label for row in predictions if row["label"] == label]
        rest = [row["predicted"] != label for row in predictions if row["label"] != label]
        _, images, *_, sensitivity, specificity, _, _ = next(
            words
            for words in map(str.split, rows(written))
            if words[0] == label and len(words) == 9
        )
        assert int(images) == len(own)
        assert float(sensitivity) == round(100 * sum(own) / len(own), 1)
        assert float(specificity) == round(100 * sum(rest) / len(rest), 1)
    assert not any(row["path"] in written or row["group"] in written for row in predictions)


def test_a_threshold_puts_the_call_first_and_has_it_drawn(screening, page):
    written = page(screening)
    assert re.findall(r"<small>([^<]*)</small><b>(.*?)</b>", written) == [
        ("sensitivity", "75.0%"),
        ("specificity", "91.7%"),
        ("ROC AUC", "97.9%"),
        ("accuracy", "85.0%"),
        ("always the largest class", "60.0%"),
    ]
    assert "north 20 8 85.0 83.3 85.7 75.0 91.7 80.0 97.9" in rows(written)


def test_each_chart_is_saved_with_its_numbers(screening, tmp_path):
    save_report([screening], tmp_path / "report.html", figures := tmp_path / "figures")
    drawn = {file.stem: texts(file.read_bytes()) for file in figures.iterdir()}
    assert drawn.keys() == {"confusion-lvm", "curves-roc-of-the-call", "curves-reliability"}
    assert drawn["confusion-lvm"][-8:] == ["11", "92%", "1", "8%", "2", "25%", "6", "75%"]
    assert drawn["curves-roc-of-the-call"][-2:] == ["AUC 97.9", "threshold 30.0%"]


def test_any_other_task_gets_the_general_sections(regression, page):
    written = page(regression)
    assert sections(written) == ["Data", "Models", "Training", "Searches", "Methods"]
    assert rows(written) == [
        "count by fold 1 fold 2",
        "image 20 21",
        "patient 10 11",
        "model mae r2",
        "lvm 5.5 0.25",
        "linear 6 undefined",
        "ensemble 4.568 undefined",
        "the mean 1235 -0.01",
        "fold images mae r2",
        "fold 1 20 5 0.1",
        "fold 2 21 6 0.2",
        "site images mae r2",
        "north 41 7 0.7",
    ]
    assert re.findall(r'alt="(.*?)"', written) == ["training: lvm", "search: lvm"]
    assert "Few patients." in written
    assert "vgg16" in written
    prose = re.sub(r"<.*?>", "", written.partition("<body>")[2])
    assert not re.search("class|interval|accuracy|Percent", prose)


@pytest.mark.parametrize("names", [["loss"], ["loss", "mean_error", "r2"]])
def test_training_has_a_panel_for_each_metric(names):
    history = {f"{part}_{name}": [3, 1, 2] for name in names for part in ("training", "validation")}
    drawn = texts(charts.as_svg(charts.training, [history]))
    assert drawn.count("epoch") == len(names)
    assert {name.replace("_", " ") for name in names} <= {*drawn}


def test_runs_side_by_side_are_compared_if_all_are_classifiers(screening, regression, page):
    other = screening._replace(name="other")
    written = page(screening, other, comparisons={"other": {"difference": -0.125, "p": 0.03}})
    assert sections(written)[0] == "The runs"
    assert "-12.5<small>p&nbsp;0.030" in written
    mixed = page(regression, screening)
    assert "The runs" not in sections(mixed)
    assert "Confusion" in sections(mixed)
    assert "north 41 7 0.7" in rows(mixed)


def test_an_external_validation_shows_no_training(regression, page):
    regression.description["external"] = regression.description["data"]
    written = page(regression)
    assert "<h1>External validation</h1>" in written
    assert sections(written) == ["Data", "Models", "Methods"]


@pytest.mark.parametrize("kind", ["screening", "regression"])
def test_a_users_text_is_never_markup(kind, page, request):
    text = json.dumps(request.getfixturevalue(kind))
    for word in ("ill", "site", "north", "lvm", "mae", "tiny", "regression", "fold 1", "vgg16"):
        text = text.replace(f'"{word}"', f'"<i>{word}"')
    written = page(Results(*json.loads(text)))
    assert "<i>" not in written
    assert "&lt;i&gt;north" in written
