import csv
import io
import json
import shutil
import subprocess
import sys

import pytest

from jaxmed.cli import main
from jaxmed.recipes import RECIPES
from jaxmed.report import write_csv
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
