import json
import os
import shutil
import subprocess
import sys

import jax
import numpy as np
import pytest
from PIL import Image

import jaxmed
from jaxmed import JaxmedError
from jaxmed.recipes import RECIPES, Budget
from jaxmed.storage.folders import claimed


def test_the_run_folder_agrees_with_itself(fitted, phantoms, read_rows):
    classifier, folder = fitted
    rows, trials = read_rows(folder / "predictions.csv"), read_rows(folder / "trials.csv")
    metrics = json.loads((folder / "metrics.json").read_text())
    assert list(rows[0])[:6] == ["path", "group", "fold", "label", "predicted", "p_healthy"]
    assert [row["path"] for row in rows] == [
        r["path"] for r in read_rows(phantoms) if r["fold"] == "1"
    ]
    assert metrics["accuracy"] == np.mean([row["label"] == row["predicted"] for row in rows])
    assert list(metrics["members"]) == ["mobilenetv2", "lvm"]
    for name, model in classifier.members.items():
        own = [trial for trial in trials if trial["member"] == name]
        best, chosen = min(own, key=lambda t: float(t["fitness"])), model.architecture.fixed
        assert len(own) == 4
        assert {key: str(value) for key, value in chosen.items()}.items() <= best.items()
    lvm = classifier.members["lvm"]
    assert lvm.networks[0].head.hidden.kernel.shape == (
        4,
        4,
        8,
        lvm.architecture.fixed["units"],
    )


def test_a_moved_run_predicts_the_same_in_a_new_process_offline(
    fitted, phantoms, tmp_path, read_rows, probabilities
):
    rows = read_rows(fitted[1] / "predictions.csv")
    shutil.copytree(fitted[1], tmp_path / "moved")
    images = [phantoms.parent / row["path"] for row in rows]
    bare = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path), "JAXMED_CACHE": str(tmp_path)}
    command = [sys.executable, "-m", "jaxmed", "predict", "moved", *images, "--out", "new.csv"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | bare, check=True)
    again = read_rows(tmp_path / "new.csv")
    assert [row["path"] for row in again] == [str(image) for image in images]
    np.testing.assert_array_equal(probabilities(again), probabilities(rows))


def test_arrays_predict_as_their_files_do(fitted, phantoms):
    classifier, files = fitted[0], sorted((phantoms.parent / "images").iterdir())[:3]
    pixels = np.stack([Image.open(file) for file in files])
    expected = classifier.predict_proba(files)
    for images in [pixels, pixels / 255, list(pixels[..., None]), map(Image.open, files)]:
        np.testing.assert_array_equal(classifier.predict_proba(images), expected)
    assert list(classifier.predict(files)) == [classifier.classes[i] for i in expected.argmax(1)]
    with pytest.raises(JaxmedError, match="one image"):
        classifier.predict_proba(jax.numpy.asarray(pixels[0]))


def test_the_seed_alone_decides_the_result(
    fitted, phantoms, tiny_recipe, tmp_path, monkeypatch, same_weights
):
    monkeypatch.setenv("JAXMED_CACHE", str(tmp_path))
    again = jaxmed.fit(phantoms, tiny_recipe, budget="quick")
    assert same_weights(again, fitted[0])
    assert again.metrics == fitted[0].metrics
    assert not same_weights(jaxmed.fit(phantoms, tiny_recipe, budget="quick", seed=1), again)


@pytest.mark.parametrize(("fold", "unchanged"), [("1", True), ("2", False)])
def test_only_the_test_fold_can_change_without_changing_a_weight(
    fold, unchanged, fitted, phantoms, tiny_recipe, tmp_path, read_rows, same_weights
):
    shutil.copytree(phantoms.parent, tmp_path, dirs_exist_ok=True)
    rows, rng = read_rows(phantoms), np.random.default_rng(0)
    for row in rows:
        if row["fold"] == fold:
            row["label"] = "ring"
            Image.fromarray(rng.integers(256, size=(50, 60), dtype=np.uint8)).save(
                tmp_path / row["path"]
            )
    lines = [rows[0].keys(), *(row.values() for row in rows)]
    (tmp_path / "labels.csv").write_text("\n".join(map(",".join, lines)))
    other = jaxmed.fit(tmp_path / "labels.csv", tiny_recipe, budget="quick")
    assert same_weights(other, fitted[0]) == unchanged


def test_a_run_is_replaced_only_when_asked(fitted, phantoms, tiny_recipe, tmp_path, same_weights):
    folder = shutil.copytree(fitted[1], tmp_path / "run")
    (folder / "notes.txt").write_text("mine")
    (folder / "figures" / "poster.svg").write_text("mine")
    options = {"budget": "quick", "out": folder, "seed": np.int64(1)}
    with pytest.raises(JaxmedError, match="already holds a run"):
        jaxmed.fit(phantoms, tiny_recipe, **options)
    with pytest.raises(JaxmedError, match="does not exist"):
        jaxmed.fit(tmp_path / "missing", tiny_recipe, overwrite=True, **options)
    assert same_weights(jaxmed.load(folder), fitted[0])
    newer = jaxmed.fit(phantoms, tiny_recipe, overwrite=True, **options)
    assert same_weights(jaxmed.load(folder), newer)
    assert (folder / "figures" / "poster.svg").read_text() == "mine"
    assert {f.name for f in folder.iterdir()} == {
        "notes.txt",
        *(f.name for f in fitted[1].iterdir()),
    }


def test_two_runs_cannot_write_one_folder(phantoms, tmp_path):
    with claimed(tmp_path, "run", False), pytest.raises(JaxmedError, match="another job"):
        jaxmed.fit(phantoms, out=tmp_path)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda run: (run / "run.json").write_text('{"format": 99}'), "newer jaxmed"),
        (lambda run: (run / "run.json").write_text("{"), "damaged"),
        (lambda run: shutil.rmtree(run / "model"), "damaged"),
        (lambda run: (run / "run.json").unlink(), "no run.json"),
    ],
)
def test_a_run_that_cannot_open_says_why(damage, message, fitted, tmp_path):
    damage(shutil.copytree(fitted[1], tmp_path / "run"))
    with pytest.raises(JaxmedError, match=message):
        jaxmed.load(tmp_path / "run")


def test_the_paper_budget_has_the_published_settings():
    members = RECIPES["woaenet"](Budget.PAPER)[:3]
    assert {(m.image_size, m.search_epochs, m.search.population) for m in members} == {(224, 10, 5)}
    filters = [members[2].space[f"filters{i}"] for i in (1, 2, 3)]
    assert [(f.low, f.high) for f in filters] == [(16, 96), (32, 192), (64, 384)]
