import csv
import io
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from drawing import texture, write_dicom, write_images
from PIL import Image

from jaxmed import JaxmedError
from jaxmed.cli import main
from jaxmed.recipes import RECIPES
from jaxmed.report import save_csv, write_csv
from jaxmed.training import Trainer


@pytest.fixture
def jaxmed(monkeypatch, capsys, tmp_path):
    """Run a command in an empty folder. Return its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("jax.config.update", lambda *_: None)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["jaxmed", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or 0, *capsys.readouterr()

    return run


def test_the_demo_runs_and_says_that_it_is_synthetic(jaxmed, tiny_recipe, monkeypatch, tmp_path):
    monkeypatch.setitem(RECIPES, "woaenet", tiny_recipe)
    status, output, _ = jaxmed("demo")
    (run,) = (tmp_path / "runs").iterdir()
    accuracy = json.loads((run / "metrics.json").read_text())["accuracy"]
    assert status == 0
    assert "synthetic" in output
    assert ["ensemble", f"{100 * accuracy:.1f}"] in [
        line.split()[:2] for line in output.splitlines()
    ]
    status, output, _ = jaxmed("predict", run, run / "phantoms" / "labels.csv")
    assert len(output.splitlines()) == 1 + len(list(run.rglob("*.png")))


def test_options_reach_the_run(jaxmed, phantoms, tiny_recipe, monkeypatch, tmp_path):
    monkeypatch.setitem(RECIPES, "tiny", tiny_recipe)
    options = "--recipe tiny --population 3 --generations 1 --image-size 40 --schedule vmapped"
    options += " --optimizer cma-es"
    assert jaxmed("fit", phantoms, *options.split(), "--out", "run")[0] == 0
    models = json.loads((tmp_path / "run" / "run.json").read_text())["models"]
    assert models["lvm"]["shape"] == [40, 40, 3]
    assert len((tmp_path / "run" / "trials.csv").read_text().splitlines()) == 1 + 2 * 3


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("fit nowhere", "nowhere does not exist"),
        ("fit empty", "empty holds no images"),
        ("fit single", "only one class, 'a'"),
        ("fit broken", "torn.png"),
        ("fit good/labels.csv --recipee x", "--recipee"),
        ("fit good/labels.csv --recipe x", "unknown recipe 'x'"),
        ("fit good/labels.csv --budget x", "unknown budget 'x'"),
        ("fit good/labels.csv --optimizer x", "unknown optimizer 'x'"),
        ("fit good/labels.csv --schedule x", "unknown schedule 'x'"),
        ("fit good/labels.csv --population 0", "population must be"),
        ("fit good/labels.csv --seed x", "--seed"),
        ("fit good/labels.csv --weights empty", "cannot read the weights"),
        ("fit good/labels.csv --out single --overwrite", "not empty and is not a run"),
        ("fit good/labels.csv --optimizer gwo --population 2", "at least 3"),
        ("fit good/labels.csv --label-column grade", "no column 'grade'"),
        ("fit good/labels.csv --rename ring", "write OLD=NEW"),
        ("fit good/labels.csv --group-pattern (", "not a regular expression"),
        ("fit good/labels.csv --labels good/labels.csv", "goes with a folder"),
        ("fit good/images", "name it with --labels"),
        ("fit good/labels.csv --folds 1", "folds must be"),
        ("fit good/labels.csv --folds 3", "ask for --folds 4"),
        ("fit good/labels.csv --positive cyst", "'cyst' is not a class"),
        ("fit good/labels.csv --positive ring,solid,healthy", "every class"),
        ("fit good/labels.csv --by site", "no column 'site'"),
        ("fit good/labels.csv --by patient", "names no patient"),
        ("fit single --by site", "needs a manifest"),
        ("evaluate empty good/labels.csv", "not a run"),
        ("report empty", "not a run"),
        ("report empty --out good/labels.csv", "not an earlier output"),
        ("predict empty good --group-pattern x", "go with --by-patient"),
        ("inspect nowhere", "nowhere does not exist"),
        ("compare --split-by-image", "only for the tuning suite"),
        ("compare --optimizers woa,x", "unknown optimizer 'x'"),
        ("compare --suite mine.py:problems", "mine.py does not exist"),
        ("predict empty good", "not a run"),
        ("predict empty good --out good/labels.csv", "not an earlier output"),
    ],
)
def test_bad_input_gets_one_line_before_any_training(
    command, cause, jaxmed, phantoms, tmp_path, monkeypatch
):
    monkeypatch.delattr(Trainer, "__init__")
    images = shutil.copytree(phantoms.parent, tmp_path / "good") / "images"
    (tmp_path / "empty").mkdir()
    for folder in ["single/a", "broken/a", "broken/b"]:
        shutil.copytree(images, tmp_path / folder)
    (tmp_path / "broken/b/torn.png").write_bytes(next(images.iterdir()).read_bytes()[:200])
    status, output, errors = jaxmed(*command.split())
    (line,) = errors.splitlines()
    assert (status > 0, output) == (True, "")
    assert cause in line
    assert not list(tmp_path.glob("runs/*"))


def test_a_hospitals_export_is_fitted_and_predicted_alike_and_no_identifier_is_written(
    jaxmed, tiny_recipe, monkeypatch, tmp_path
):
    monkeypatch.setitem(RECIPES, "auto", lambda budget: tiny_recipe(budget)[1:])
    for image in range(24):
        pixels, patient = texture(image).astype(np.uint16) * (5 + 4 * (image % 2)), image // 2
        tags = {"PatientID": f"SECRET{patient}", "SeriesInstanceUID": f"1.{patient}"}
        write_dicom(tmp_path / "export" / f"IM{image}", pixels, **tags)
    rows = [f"SECRET{patient},{'abc'[patient % 3]}" for patient in range(1, 13)]
    (tmp_path / "sheet.csv").write_text("\n".join(["MRN,finding", *rows]))
    options = "--labels sheet.csv --label-column finding --rename c=b --out run"
    status, output, errors = jaxmed("fit", "export", *options.split())
    assert status == 0
    assert "joined by PatientID" in errors
    assert "Skipped 2, no row in sheet.csv: IM0, IM1" in errors
    written = [file.read_bytes() for file in (tmp_path / "run").rglob("*") if file.is_file()]
    assert b"SECRET" not in b"".join([*written, output.encode(), errors.encode()])
    assert (tmp_path / "run/split.csv").read_text().count(",skipped,") == 3
    for tested in csv.DictReader((tmp_path / "run/predictions.csv").read_text().splitlines()):
        (alone,) = csv.DictReader(jaxmed("predict", "run", f"export/{tested['path']}")[1].split())
        assert alone["p_a"] == tested["p_a"]


@pytest.mark.parametrize(
    ("flags", "answer"), [([], None), (["--same-patients"], True), (["--other-patients"], False)]
)
def test_evaluate_is_told_whether_the_patients_are_the_same(flags, answer, jaxmed, monkeypatch):
    def refuse(*_, same_patients, **options):
        raise JaxmedError(f"told {same_patients}")

    monkeypatch.setattr("jaxmed.evaluate", refuse, raising=False)
    assert f"told {answer}" in jaxmed("evaluate", "run", "data", *flags)[2]


def test_inspect_shows_what_is_wrong(jaxmed, tmp_path):
    write_images(tmp_path, *(f"data/a/{number}.png" for number in range(20)), "data/b/0_mask.png")
    for number in range(20):
        Image.fromarray(texture(100 + number)).save(tmp_path / f"data/b/{number}.jpg")
    Image.fromarray(texture(0).T).save(tmp_path / "data/b/turned.jpg")
    (tmp_path / "data/b/torn.png").write_text("")
    found = json.loads(jaxmed("inspect", "data", "--json")[1])
    assert [found[key] for key in ("images", "groups", "duplicates")] == [41, 40, 1]
    assert (found["classes"], found["split_by"]) == ({"a": 20, "b": 21}, "image")
    assert found["conflicts"] == [["a/0.png", "b/turned.jpg"]]
    assert found["skipped"] == {"a segmentation mask": ["b/0_mask.png"]}
    assert [score["predicts"] for score in found["shortcuts"].values()] == [False, True]
    shown = " ".join(jaxmed("inspect", "data")[1].split())
    for words in ("split by image", "format predicts the class: 100%", "1 of 42 images: b/torn"):
        assert words in shown


def test_compare_takes_a_users_own_optimizer_and_problem(jaxmed, tmp_path):
    (tmp_path / "mine.py").write_text(
        "from jaxmed import Problem, optim\n"
        "class Mine(optim.GWO): pass\n"
        "bowl = Problem('bowl', lambda x: x @ x, [-1, -1], [2, 2])\n"
    )
    options = "--optimizers mine.py:Mine --suite mine.py:bowl --runs 8 --evaluations 900 --out c"
    status, output, _ = jaxmed("compare", *options.split())
    (random,) = (line.split() for line in output.splitlines() if "random" in line)
    assert (status, random[1], random[-1]) == (0, "2.00", "0/0/1")
    assert (tmp_path / "c" / "results.csv").read_text().count("Mine,bowl,False") == 8


def test_help_and_import_do_not_load_jax():
    code = "import sys, jaxmed.cli; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_formulas_stay_text_in_csv_files():
    file = io.StringIO()
    write_csv(file, [{"name": "=1+1", "label": "@x", "sum": "-1+A1", "number": "-1.5"}])
    assert list(csv.reader(file.getvalue().splitlines()))[1] == ["'=1+1", "'@x", "'-1+A1", "-1.5"]


def test_a_file_name_that_is_not_utf8_can_be_written(tmp_path):
    save_csv(tmp_path / "out.csv", [{"path": "M\udcfcller.png"}])
    assert (tmp_path / "out.csv").read_text().split() == ["path", r"M\udcfcller.png"]
