"""One cross-validated run of ``auto``'s members, and all that is done with it afterwards."""

import base64
import json
import re
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import recall_score
from tiny_members import tiny_auto

import jaxmed
from jaxmed import JaxmedError
from jaxmed.data import write_phantoms
from jaxmed.pipeline.predicting import write_predictions
from jaxmed.pipeline.reporting import write_report
from jaxmed.report import save_csv

RING = "<script>$ring$&"


def rewrite(manifest, rows):
    save_csv(manifest, rows)
    return manifest


@pytest.fixture(scope="module")
def manifest(tmp_path_factory, read_rows):
    file = write_phantoms(tmp_path_factory.mktemp("crossed"), patients=24, slices=2)
    rows = [
        row
        | {"fold": int(row["fold"]) % 2, "label": row["label"].replace("ring", RING)}
        | {"Site": ["North", "north ", "<i>south", ""][number // 2 % 4]}
        for number, row in enumerate(read_rows(file))
    ]
    return rewrite(file, rows)


def cross_validate(manifest, out=None):
    positive = [RING, "Solid"]
    return jaxmed.fit(manifest, tiny_auto, folds=2, positive=positive, by="site", out=out)


@pytest.fixture(scope="module")
def run(manifest):
    cross_validate(manifest, manifest.parent / "run")
    return manifest.parent / "run"


@pytest.fixture(scope="module")
def external(tmp_path_factory):
    return write_phantoms(tmp_path_factory.mktemp("external"), patients=6, slices=2, seed=1)


def test_every_image_is_tested_once_and_the_saved_model_is_fitted_on_all(run, manifest, read_rows):
    rows, metrics = read_rows(run / "predictions.csv"), jaxmed.load(run).metrics
    assert [(r["path"], r["fold"]) for r in rows] == [
        (r["path"], r["fold"]) for r in read_rows(manifest)
    ]
    assert {row["split"] for row in read_rows(run / "split.csv")} == {"train"}
    assert {row["fold"] for row in read_rows(run / "trials.csv")} == {"0", "1", ""}
    right = np.array([row["label"] == row["predicted"] for row in rows])
    assert metrics["accuracy"] == right.mean()
    assert metrics["baselines"]["largest class"]["accuracy"] == 1 / 3
    strata = metrics["by"]["site"]
    assert {name: own["images"] for name, own in strata.items()} == {
        "(blank)": 12,
        "<i>south": 12,
        "North": 24,
    }
    assert strata["(blank)"]["accuracy"] == right[np.arange(48) // 2 % 4 == 3].mean()
    assert metrics["by_patient"]["images"] == 24
    assert {(r["fold"], float(r["threshold"])) for r in rows} == {
        (name, fold["threshold"]) for name, fold in metrics["folds"].items()
    }
    sick, called = [r["label"] != "healthy" for r in rows], [r["positive"] == "True" for r in rows]
    assert metrics["operating_point"]["sensitivity"] == recall_score(sick, called)
    assert "few patients" in metrics["warnings"][0]


def test_a_folds_own_labels_change_nothing_that_is_said_of_its_images(
    run, manifest, tmp_path, read_rows
):
    rows = read_rows(manifest)
    shifted = [
        r | {"label": rows[i - 2]["label"]} if r["fold"] == "0" else r for i, r in enumerate(rows)
    ]
    cross_validate(rewrite(manifest.with_name("shifted.csv"), shifted), tmp_path)
    before, after = (read_rows(folder / "predictions.csv") for folder in (run, tmp_path))
    same = [a | {"label": ""} == b | {"label": ""} for a, b in zip(before, after, strict=True)]
    assert same == [row["fold"] == "0" for row in rows]


def test_members_that_read_one_trunk_share_it_in_the_folder(run):
    levels, patches = jaxmed.load(run).members.values()
    assert levels.input is patches.input
    assert sum(file.stat().st_size for file in (run / "model").rglob("*")) < 100e6


def test_the_report_is_offline_anonymous_and_keeps_names_as_text(run):
    page = (run / "report.html").read_text()
    figures = [base64.b64decode(uri).decode() for uri in re.findall(r'base64,([^"]+)', page)]
    assert sorted(figures) == sorted(file.read_text() for file in (run / "figures").iterdir())
    assert len(figures) == page.count("<img")
    for secret in ("phantom0", "labels.csv", run.parent.name, "<image", "<script", "<i>"):
        assert secret not in "".join([page, *figures])
    assert "://" not in re.sub(r'base64,[^"]+', "", page)
    assert "&lt;script&gt;$ring$&amp;" in page
    texts = ElementTree.parse(run / "figures" / "curves-roc.svg").getroot().itertext()
    assert any(text.startswith(RING) for text in texts)


def test_the_cases_open_with_the_worst_mistake(run, read_rows):
    page, rows = (run / "cases.html").read_text(), read_rows(run / "predictions.csv")
    worst = min(rows, key=lambda row: float(row[f"p_{row['label']}"]))
    assert re.search(r"images/\S+\.png", page)[0] == worst["path"]
    assert page.count("<img") == 4 * page.count("<article") > 0
    assert "<script" not in page


def test_evaluation_matches_classes_by_name_and_leaves_out_what_was_fitted_on(
    run, manifest, external, tmp_path, read_rows, probabilities
):
    new = [
        row | {"label": row["label"].upper()}
        for row in read_rows(external)
        if row["label"] != "ring"
    ]
    seen = Image.open(manifest.parent / "images/phantom000-0.png")
    seen.transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(external.parent / "copy.jpg", quality=90)
    file = rewrite(external.with_name("mixed.csv"), [*new, new[0] | {"path": "copy.jpg"}])
    metrics = jaxmed.evaluate(run, file, same_patients=False, out=tmp_path / "out")
    assert metrics["left_out"] == {"fitted_on": 1, "same_patient": 2}
    rows = read_rows(tmp_path / "out" / "predictions.csv")
    assert [(r["path"], r["label"]) for r in rows] == [
        (r["path"], r["label"].lower()) for r in new[2:]
    ]
    expected = jaxmed.load(run).predict_proba([external.parent / row["path"] for row in rows])
    np.testing.assert_allclose(probabilities(rows), expected, atol=1e-6)
    assert metrics["classes"][RING]["sensitivity"] is None
    assert metrics == json.loads((tmp_path / "out" / "metrics.json").read_text())
    write_report([run, tmp_path / "out"], tmp_path / "both.html")
    assert "another data set" in (tmp_path / "both.html").read_text()

    with pytest.raises(JaxmedError, match="no class ring"):
        jaxmed.evaluate(run, external)
    with pytest.raises(JaxmedError, match="fitted on all"):
        jaxmed.evaluate(run, manifest)


def test_runs_on_the_same_images_are_paired(run, tmp_path):
    twin = shutil.copytree(run, tmp_path / "twin", ignore=shutil.ignore_patterns("model"))
    write_report([run, twin], tmp_path / "both.html")
    table = (tmp_path / "both.html").read_text().partition("The runs")[2].partition("</table>")[0]
    assert "+0.0<small>p&nbsp;1.00" in table


def test_predictions_are_pooled_by_patient_and_explained(
    run, external, tmp_path, read_rows, probabilities
):
    write_predictions(run, [external], tmp_path / "images.csv", explain=True)
    assert (tmp_path / "images.html").read_text().count("<article") == 12
    images = probabilities(read_rows(tmp_path / "images.csv")).reshape(6, 2, 3)
    healthy = jaxmed.load(run).classes.index("healthy")
    expected = images[range(6), images[..., healthy].argmin(axis=1)]
    for source, pattern in [(external, None), (external.parent / "images", r"phantom\d+")]:
        out = tmp_path / "patients.csv"
        write_predictions(run, [source], out, by_patient=True, group_pattern=pattern)
        rows = read_rows(out)
        assert [(r["patient"], r["images"]) for r in rows] == [
            (f"phantom00{i}", "2") for i in range(6)
        ]
        np.testing.assert_allclose(probabilities(rows), expected, atol=1e-6)
