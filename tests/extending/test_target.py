"""A target from outside the package: a number, not a class."""

import json
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image

import jaxmed
from jaxmed.pipeline.predicting import write_predictions
from jaxmed.recipes import Member
from jaxmed.report import save_csv
from jaxmed.targets import TARGETS, Combiner, Rule, Target
from jaxmed.training import Objective, Stage


@dataclass(frozen=True)
class Number(Target):
    mean: float = 0.0
    deviation: float = 1.0

    outputs = ("value",)

    @property
    def objective(self):
        return Objective(self.errors, "absolute_error")

    def errors(self, logits, truth):
        error = self.link(logits)[:, 0] - truth
        return jnp.square(error / self.deviation), jnp.abs(error)

    def fit(self, truth):
        return Number(truth.mean().item(), truth.std().item())

    def encode(self, dataset):
        return np.array([record.label for record in dataset.records], np.float32)

    def stratify(self, dataset):
        values = self.encode(dataset)
        return dataset.stratified(np.where(values > np.median(values), "high", "low"))

    def link(self, logits):
        return self.mean + self.deviation * logits

    def columns(self, answers, names):
        return {"predicted": answers.outputs[:, 0]}

    def score(self, truth, answers):
        return {"mae": float(np.abs(answers.outputs[:, 0] - truth).mean())}


def recipe(budget):
    fixed, stages = (
        {"units": 32, "learning_rate": 0.001, "batch_size": 8, "dropout": 0.0},
        (Stage(40),),
    )
    return [Member(name="a", network="dense-head", image_size=8, fixed=fixed, stages=stages)]


@pytest.fixture
def manifest(tmp_path):
    """Noisy squares, whose label is their brightness from 0 to 1."""
    rng, rows = np.random.default_rng(0), []
    for number, value in enumerate(rng.uniform(size=90).round(3)):
        pixels = 30 + 150 * value + rng.uniform(0, 20, (16, 16))
        Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / f"{number}.png")
        rows.append({"path": f"{number}.png", "label": value, "patient": f"P{number}"})
        rows[-1]["site"] = "AB"[number % 2]
    save_csv(tmp_path / "labels.csv", rows[:70])
    save_csv(tmp_path / "elsewhere.csv", rows[70:])
    return tmp_path / "labels.csv"


def test_it_is_fitted_tested_saved_and_used(manifest, tmp_path, monkeypatch, read_rows):
    monkeypatch.setitem(TARGETS, "number", Number)
    run, elsewhere = tmp_path / "run", manifest.with_name("elsewhere.csv")
    fitted = jaxmed.fit(manifest, recipe, task="number", folds=2, by="site", out=run)

    rows = read_rows(run / "predictions.csv")
    mae = np.mean([abs(float(row["predicted"]) - float(row["label"])) for row in rows])
    assert len(rows) == 70
    assert fitted.metrics["mae"] == pytest.approx(mae, abs=1e-6)
    assert mae < 0.1  # Guessing the mean gives 0.25.
    assert json.loads((run / "metrics.json").read_text())["by"]["site"].keys() == {"A", "B"}
    assert "mae" in (run / "report.html").read_text()

    known = [float(row["label"]) for row in read_rows(run / "split.csv")]
    assert jaxmed.load(run).ensemble_.target.mean == pytest.approx(np.mean(known))
    predicted = jaxmed.load(run).predict(elsewhere)
    np.testing.assert_array_equal(predicted, fitted.predict(elsewhere))
    write_predictions(run, [elsewhere], tmp_path / "new.csv", by_patient=True)
    assert [float(r["predicted"]) for r in read_rows(tmp_path / "new.csv")] == pytest.approx(
        predicted
    )
    truth = [float(row["label"]) for row in read_rows(elsewhere)]
    external = jaxmed.evaluate(run, elsewhere, out=tmp_path / "external")
    assert external["mae"] == pytest.approx(np.abs(predicted - truth).mean(), abs=1e-6)

    with pytest.raises(jaxmed.JaxmedError, match="this task has none"):
        jaxmed.fit(manifest, recipe, task="number", positive="high")
    monkeypatch.delitem(TARGETS, "number")
    with pytest.raises(jaxmed.JaxmedError, match="unknown task 'number'"):
        jaxmed.load(run)


def test_a_calibration_that_would_be_lost_on_loading_is_refused(manifest, tmp_path, monkeypatch):
    @dataclass(frozen=True)
    class Shifted(Combiner):
        shift: float

    monkeypatch.setitem(TARGETS, "number", Number)
    monkeypatch.setattr(Number, "calibrate", lambda *_: Rule(Shifted([1.0], 0.5)))
    with pytest.raises(jaxmed.JaxmedError, match="Number would not open as it was saved"):
        jaxmed.fit(manifest, recipe, task="number", out=tmp_path / "run")
