"""Nothing of the user's is lost, and a model is either whole or refused."""

import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import jaxmed
from jaxmed import JaxmedError
from jaxmed.cli import main
from jaxmed.models import load_trunk
from jaxmed.pipeline.predicting import write_predictions
from jaxmed.pipeline.reporting import write_report
from jaxmed.report import read_csv, save_csv
from jaxmed.runs.edits import is_untouched
from jaxmed.storage import cache
from jaxmed.storage.checkpoints import load_arrays, save_arrays
from jaxmed.storage.folders import claimed, prepare_file, staged, whole_file
from jaxmed.storage.locks import locked

RELEASED = Path(__file__).parents[1] / "reference" / "released-0.2.0" / "auto"
RECIPE = """
from jaxmed.recipes import Member
from jaxmed.training import Stage

def pixels(budget):
    network = {"network": "dense-head", "fixed": {"units": 4}}
    return [Member(name="pixels", image_size=8, stages=(Stage(1),), **network)]
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def read(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and file.name != "run.json")
    return {file.relative_to(folder).as_posix(): file.read_text() for file in files}


def save_run(folder, files):
    with claimed(folder, "run", overwrite=True), staged(folder, "run") as staging:
        write(staging, files | {"run.json": json.dumps({"versions": {"jaxmed": "1"}})})


MINE = {"model/notes.txt": "mine", "model/d/poster.svg": "mine", "figures/search-mine.svg": "mine"}


def test_overwriting_removes_only_what_the_run_wrote(tmp_path):
    save_run(tmp_path, {"model/d/a": "old", "old/b": "old", "predictions.csv": "old"})
    with staged(tmp_path, "run") as staging:
        write(staging, {"figures/curves-1.svg": "old"})
    write(tmp_path, MINE | {"predictions.csv": "old, with my notes", "report.html": "mine"})
    new = {"model/d/c": "new", "predictions.csv": "new", "report.html": "new"}
    save_run(tmp_path, new)
    kept = {"predictions.kept-1.csv": "old, with my notes", "report.kept-1.html": "mine"}
    assert read(tmp_path) == new | MINE | kept
    assert json.loads((tmp_path / "run.json").read_text())["files"].keys() == new.keys()
    assert not (tmp_path / "old").exists()


def test_a_run_of_format_1_is_known_by_the_names_of_its_files(tmp_path):
    member, *_ = json.loads((RELEASED / "run.json").read_text())["members"]
    names = ("curves-roc", f"training-{member}", f"confusion-{member}")
    figures = {f"figures/{name}.svg": "old" for name in names}
    write(shutil.copytree(RELEASED, tmp_path / "run"), MINE | figures)
    save_run(tmp_path / "run", {"trials.csv": "new"})
    assert read(tmp_path / "run") == MINE | {"trials.csv": "new"}


def test_another_programs_run_is_never_overwritten(tmp_path):
    write(tmp_path, {"run.json": '{"format": 1, "versions": {"other": 2}}', "model/w.pt": "mine"})
    with pytest.raises(JaxmedError, match="is not a run"):
        save_run(tmp_path, {"model/d/a": "new"})
    assert read(tmp_path) == {"model/w.pt": "mine"}


@pytest.mark.parametrize("fatal", range(1, 6))
def test_a_job_that_dies_while_its_files_move_leaves_no_mixed_run(fatal, tmp_path, monkeypatch):
    old, new = (dict.fromkeys(("a", "model/b"), text) for text in ("old", "new"))
    save_run(tmp_path, old)
    moves, replace = iter(range(1, 99)), os.replace

    def dying(*paths):
        if next(moves) == fatal:
            raise KeyboardInterrupt
        replace(*paths)

    monkeypatch.setattr(os, "replace", dying)
    with pytest.raises(KeyboardInterrupt):
        save_run(tmp_path, new)
    assert not (tmp_path / "run.json").exists() or read(tmp_path) == old
    save_run(tmp_path, new)
    assert read(tmp_path) == new


def test_a_file_is_replaced_only_by_a_complete_one(tmp_path):
    def fill_the_disk():
        with whole_file(tmp_path / "out.csv") as draft:
            draft.write_text("ne")
            raise OSError(28, "No space left on device")

    write(tmp_path, {"out.csv": "old"})
    with pytest.raises(OSError, match=r"out\.csv: No space left"):
        fill_the_disk()
    assert read(tmp_path) == {"out.csv": "old"}


@pytest.mark.parametrize("name", ["study [2027]", "50% of #1?", "é*{a,b}\\c", "\udce9"])
def test_arrays_are_saved_under_any_name_and_do_not_hold_it(name, tmp_path):
    (tmp_path / name).mkdir()
    save_arrays(tmp_path / name / "model", {"weights": np.arange(5)})
    assert load_arrays(tmp_path / name / "model")["weights"].tolist() == [0, 1, 2, 3, 4]
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert not any(os.fsencode(tmp_path.parts[1]) + b"/" in file.read_bytes() for file in files)


def test_one_flipped_bit_in_any_file_of_the_model_is_refused(fitted, tmp_path):
    run = shutil.copytree(fitted[1], tmp_path / "run")
    for file in run.glob("model/**/*"):
        if file.is_file() and (intact := file.read_bytes()):
            file.write_bytes(intact[:-1] + bytes([intact[-1] ^ 1]))
            with pytest.raises(JaxmedError, match=f"damaged: .*{file.name} is changed"):
                jaxmed.load(run)
            file.write_bytes(intact)
    write(run, {"model/notes.txt": "mine"})
    assert jaxmed.load(run).classes == fitted[0].classes


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace("\n", ",seen by me\n"),
        lambda text: text + "Checked on Monday\n",
        lambda text: text[:-1] + ",wrong!\n",
        lambda text: re.sub(r"\.png,\w+,", ".png,unsure,", text, count=1),
        lambda text: text.replace(",", ";"),
    ],
)
def test_predictions_are_replaced_only_while_they_are_as_written(edit, fitted, phantoms, tmp_path):
    image, out = min(phantoms.parent.rglob("*.png")), tmp_path / "out.csv"
    write_predictions(fitted[1], [image], out)
    prepare_file(out, is_untouched)
    out.write_text(edited := edit(out.read_text()))
    with pytest.raises(JaxmedError, match="not an earlier output as jaxmed left it"):
        write_predictions(fitted[1], [image], out)
    assert out.read_text() == edited


def test_what_is_passed_on_holds_no_path_or_name(phantoms, tmp_path):
    home = shutil.copytree(phantoms.parent, tmp_path / "Okonkwo [2027]")
    (home / "recipe.py").write_text(RECIPE)
    (home / "search.py").write_text("from jaxmed.optim import GWO as Wolves")
    sheet = (home / phantoms.name).rename(home / "Okonkwo.csv")
    code = {"recipe": f"{home}/recipe.py:pixels", "optimizer": f"{home}/search.py:Wolves"}
    save_csv(sheet, [row | {"fold": f"Okonkwo {row['patient']}"} for row in read_csv(sheet)])
    jaxmed.fit(home, labels=sheet, out=home / "run", **code)
    assert len(jaxmed.load(home / "run").predict([np.ones((9, 9), np.uint8)])) == 1
    passed_on = ["*.json", "report.html", "figures/*", "model/**/*"]
    files = [f for pattern in passed_on for f in (home / "run").glob(pattern) if f.is_file()]
    assert len(files) > 10
    assert [f.name for f in files if re.search(rb"Okonkwo|\.png", f.read_bytes())] == []


def test_nor_does_what_is_made_from_a_run_of_format_1(tmp_path, monkeypatch):
    monkeypatch.setattr("jaxmed.runs.pages.draw_cases", lambda *_: [])
    run = shutil.copytree(RELEASED.parents[1] / "run-format-1", tmp_path / "run")
    description = json.loads((run / "run.json").read_text())
    description["settings"]["recipe"] = "/home/Okonkwo/recipe.py:pixels"
    description["members"]["lvm"]["search"]["optimizer"] = r"C:\Okonkwo\search.py:Wolves"
    description["data"]["options"]["labels"] = "/home/Okonkwo/labels.csv"
    (run / "run.json").write_text(json.dumps(description))
    jaxmed.evaluate(run, run / "predictions.csv", out=tmp_path / "external")
    write_report([run], tmp_path / "report.html")
    for name in ("external/evaluation.json", "external/report.html", "report.html"):
        assert "recipe.py:pixels" in (text := (tmp_path / name).read_text())
        assert "Okonkwo" not in text


def test_only_fitting_needs_a_cache_that_it_can_write(
    fitted, phantoms, tmp_path, monkeypatch, capsys
):
    (tmp_path / "file").touch()
    monkeypatch.setenv("JAXMED_CACHE", str(tmp_path / "file" / "cache"))
    monkeypatch.setattr("sys.argv", ["jaxmed", "predict", str(fitted[1]), str(phantoms)])
    with pytest.raises(SystemExit) as ending:
        main()
    assert (ending.value.code or 0, len(capsys.readouterr().out.splitlines())) == (0, 1 + 48)
    with pytest.raises(OSError, match="set JAXMED_CACHE to another folder"):
        cache.shelf("anything")


def test_a_failed_download_names_its_cause(monkeypatch):
    def refuse(*_):
        raise OSError("not in the cache") from ConnectionError("certificate verify failed")

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    with pytest.raises(JaxmedError, match=r"resnet18 \(ConnectionError: certificate verify"):
        load_trunk("resnet18")


def test_a_lock_that_cannot_be_removed_while_it_is_held_is_still_released(tmp_path, monkeypatch):
    def as_on_windows(*_, **__):
        raise PermissionError

    monkeypatch.setattr(Path, "unlink", as_on_windows)
    turns = []
    for turn in range(2):
        with locked(tmp_path):
            turns.append(turn)
    assert turns == [0, 1]


def test_a_full_temporary_disk_is_not_called_damage(monkeypatch):
    def fail(*_):
        raise shutil.Error([("model/d", "arrays/d", "No space left on device")])

    monkeypatch.setattr(shutil, "copytree", fail)
    with pytest.raises(JaxmedError, match=r"cannot copy .*No space left.*TMPDIR"):
        jaxmed.load(RELEASED)
