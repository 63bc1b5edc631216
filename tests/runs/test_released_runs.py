"""A run folder that a released version saved opens, whole, in every later one.

The stored folders and their answers are never written again, so a failure here is a fault in the
code. The tests keep to the public interface, so that they stay as they are when the code moves.

| in ``reference/`` | holds |
|---|---|
| ``run-format-1`` | networks on pixels, from before ``settings.toml`` |
| ``released-0.2.0/auto`` | both readings, the attention head, views, folds, a fitted vote |
| ``released-0.2.0/papers`` | frozen and fine-tuned trunks, the papers' networks, a baseline |
"""

import hashlib
import json
import shutil
import sys
import tomllib
from pathlib import Path

import jax
import numpy as np
import pytest
import tomli_w
from reference.make_released_runs import draw_patients, network_inputs, write_manifest
from tiny_trunks import TINY_TRUNKS

import jaxmed
from jaxmed.cli import main
from jaxmed.models import TRUNKS, Trunk, get_weights

FIRST = Path(__file__).parents[1] / "reference" / "run-format-1"
RELEASE = FIRST.with_name("released-0.2.0")
ANSWERS = json.loads((RELEASE / "answers.json").read_text())
CLASSES = ("healthy", "ring", "solid")
TOLERANCE = 1e-4


def assert_close(actual, expected, name=""):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=TOLERANCE, err_msg=name)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture(scope="module", autouse=True)
def tiny_trunks():
    with pytest.MonkeyPatch.context() as patch:
        for name, checkpoint in TINY_TRUNKS.items():
            patch.setitem(TRUNKS, name, checkpoint)
        yield


@pytest.fixture
def copied(tmp_path):
    """Copy a stored run, and check after the test that no byte of the copy has changed."""
    before = {}

    def copy(run, without=()):
        folder = shutil.copytree(run, tmp_path / run.name, ignore=shutil.ignore_patterns(*without))
        before[folder] = contents(folder)
        return folder

    yield copy
    for folder, files in before.items():
        after = contents(folder)
        assert not [path for path in files | after if files.get(path) != after.get(path)]


@pytest.fixture
def command(monkeypatch):
    """Run a command in this process, which alone knows the tiny trunks."""
    monkeypatch.setattr("jax.config.update", lambda *_: None)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["jaxmed", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        assert not stop.value.code

    return run


@pytest.fixture(scope="module")
def images():
    """Two images each of seven patients. The runs were fitted on the very last."""
    with np.load(RELEASE / "images.npz") as arrays:
        return dict(arrays)


@pytest.fixture(scope="module")
def manifest(images, tmp_path_factory):
    return write_manifest(tmp_path_factory.mktemp("images"), **images)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A manifest of enough patients to fit on."""
    return write_manifest(tmp_path_factory.mktemp("study"), **draw_patients("study", 18, seed=2))


@pytest.mark.parametrize("name", ANSWERS)
def test_a_run_predicts_as_it_did(name, copied, images):
    classifier, answers = jaxmed.load(copied(RELEASE / name)), ANSWERS[name]
    assert classifier.classes == CLASSES
    assert_close(classifier.predict_proba(images["pixels"]), answers["probabilities"])
    for field, value in answers["operating_point"].items():
        np.testing.assert_array_equal(getattr(classifier.operating_point, field), value)
    stored = json.loads((RELEASE / name / "metrics.json").read_text())
    assert {key: classifier.metrics[key] for key in stored} == stored


@pytest.mark.parametrize("name", ANSWERS)
def test_a_run_is_one_pure_function_from_pixels_to_its_probabilities(name, images):
    ensemble = jaxmed.load(RELEASE / name).ensemble_
    outputs = jax.jit(ensemble)(ensemble.load(images["pixels"][:2]))
    assert_close(outputs, ANSWERS[name]["probabilities"][:2])


@pytest.mark.parametrize("name", ANSWERS)
def test_each_fold_has_its_own_network(name, copied):
    """The run is as it is passed on without any image: ``run.json``, metrics and ``model/``."""
    members = jaxmed.load(copied(RELEASE / name, without=["*.csv", "*.npy", "*.toml"])).members
    assert [*members] == [*ANSWERS[name]["networks"]]
    call = jax.jit(lambda network, inputs: network(inputs))
    for member, expected in ANSWERS[name]["networks"].items():
        inputs = network_inputs(expected["shape"])
        logits = [call(network, inputs) for network in members[member].networks]
        assert_close(logits, expected["logits"], member)


@pytest.mark.parametrize("unit", ["image", "patient"])
def test_predict_calls_cases_by_the_stored_thresholds(
    unit, copied, manifest, command, tmp_path, read_rows, probabilities
):
    options = ["--by-patient"] if unit == "patient" else []
    command("predict", copied(RELEASE / "auto"), manifest, "--out", tmp_path / "new.csv", *options)
    rows, expected = read_rows(tmp_path / "new.csv"), np.array(ANSWERS["auto"]["probabilities"])
    if unit == "patient":
        expected = (expected[::2] + expected[1::2]) / 2
    assert_close(probabilities(rows), expected)
    assert [row["positive"] == "True" for row in rows] == ANSWERS["auto"]["positive"][unit]
    assert [row["predicted"] != "healthy" for row in rows] == ANSWERS["auto"]["positive"][unit]


@pytest.mark.parametrize("name", ANSWERS)
def test_evaluate_scores_each_member_and_knows_the_training_images(
    name, copied, manifest, command, tmp_path, read_rows, probabilities
):
    run, out, expected = copied(RELEASE / name), tmp_path / "out", ANSWERS[name]["evaluation"]
    if name == "auto":  # The command also draws Grad-CAM, which is slow to compile.
        command("evaluate", run, manifest, "--out", out)
        metrics = json.loads((out / "metrics.json").read_text())
        rows = read_rows(out / "predictions.csv")
        assert_close(probabilities(rows), ANSWERS[name]["probabilities"][:-2])
    else:
        metrics = jaxmed.evaluate(run, manifest)
    assert metrics["left_out"] == expected["left_out"] == {"fitted_on": 1, "same_patient": 1}
    assert metrics["operating_point"]["confusion"] == expected["positive_confusion"]
    briers = {member: own["brier"] for member, own in metrics["members"].items()}
    assert briers == pytest.approx(expected["brier"], abs=TOLERANCE)


@pytest.mark.parametrize(
    "runs",
    [[FIRST], [RELEASE / "auto"], [RELEASE / "papers", FIRST]],
    ids=lambda runs: "+".join(run.name for run in runs),
)
def test_report_shows_the_stored_results(runs, copied, command, tmp_path):
    command("report", *map(copied, runs), "--out", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    for run in runs:
        metrics = json.loads((run / "metrics.json").read_text())
        assert f"{100 * metrics['accuracy']:.1f}%" in page
        assert not [member for member in metrics["members"] if member not in page]


@pytest.mark.parametrize(("name", "trunk"), [("auto", "tiny-dinov2-s"), ("papers", "tiny-vit-b16")])
def test_the_stored_settings_are_accepted(name, trunk, copied, study, tmp_path):
    """A fit checks every member and splits the data before it looks for the first trunk."""
    config = copied(RELEASE / name) / "settings.toml"
    with pytest.raises(jaxmed.JaxmedError, match=f"cannot read the weights .*{trunk}"):
        jaxmed.fit(study, config=config, weights=tmp_path)


def test_a_member_of_the_stored_settings_is_fitted_again(study, tmp_path):
    settings = tomllib.loads((RELEASE / "papers" / "settings.toml").read_text())
    settings["members"] = {"mgwo-cnn": settings["members"]["mgwo-cnn"]}
    (tmp_path / "one.toml").write_text(tomli_w.dumps(settings))
    classifier = jaxmed.fit(study, config=tmp_path / "one.toml")
    assert [*classifier.operating_point.positive] == [CLASSES.index("ring")]
    (network,) = classifier.members["mgwo-cnn"].networks
    shapes = {array.shape for array in get_weights(network).values()}
    assert {(5, 5, 3, 2), (5, 5, 3, 3)} & shapes  # The fixed kernel, and the searched filters.
    assert {(2, 2, 8, 8), (2, 2, 12, 8)} & shapes  # Images of 16 px, and 8 units.


def test_the_first_run_predicts_as_it_did(copied, read_rows, probabilities):
    run = copied(FIRST)
    rows = read_rows(run / "predictions.csv")
    predicted = jaxmed.load(run).predict_proba([run / row["path"] for row in rows])
    assert_close(predicted, probabilities(rows))


def test_the_first_run_is_evaluated_as_it_was(copied):
    run = copied(FIRST)
    metrics, stored = jaxmed.evaluate(run, run / "predictions.csv"), jaxmed.load(run).metrics
    assert metrics["operating_point"]["confusion"] == stored["operating_point"]["confusion"]
    assert metrics["auc"] == pytest.approx(stored["auc"])


def test_trunk_weights_keep_the_names_that_format_1_saves():
    """The stored runs have tiny trunks, and this holds the real ones of their release."""
    names = ["mobilenetv2", "densenet121", "resnet18", "resnet50", "resnet152"]
    names += ["vgg16", "vgg19", "inceptionv3", "vit-b16", "dinov2-s"]
    weights = (get_weights(Trunk(name, rngs=None), f"{name}/") for name in names)
    layout = sorted((path, array.shape) for own in weights for path, array in own.items())
    assert hashlib.sha256(repr(layout).encode()).hexdigest().startswith("e68504dc818e")
