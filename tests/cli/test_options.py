import inspect
import re

import pytest
import typer

import jaxmed
from jaxmed import JaxmedError
from jaxmed.cli.commands import app
from jaxmed.pipeline.config import resolve

KEYWORDS = {*inspect.signature(jaxmed.fit).parameters} - {"data"}


def test_the_four_interfaces_offer_the_same_options(tmp_path):
    def keys(text):
        (tmp_path / "own.toml").write_text(text)
        with pytest.raises(JaxmedError) as refusal:
            resolve({"config": tmp_path / "own.toml"})
        return {*str(refusal.value).split("choose from ")[1].split(", ")}

    flags = {
        flag for one in typer.main.get_command(app).commands["fit"].params for flag in one.opts
    }
    offered = {f"--{name.replace('_', '-')}" for name in KEYWORDS - {"groups", "progress"}}
    assert flags == offered | {"data", "--distributed", "--import"}
    settings, reading = keys("x = 1") - {"data", "members"}, keys("data.x = 1")
    outside = {"config", "weights", "out", "overwrite", "progress", "groups"}
    assert settings | reading == KEYWORDS - outside
    testing = {"task", "folds", "positive", "baselines"}
    assert {*jaxmed.Classifier().get_params()} == settings - testing | {"config", "weights"}


def test_the_estimators_parameters_keep_their_positions():
    names = "recipe budget config fine_tune seed optimizer population generations image_size"
    names += " schedule precision weights"
    classifier = jaxmed.Classifier(*names.split())
    assert classifier.get_params() == {name: name for name in names.split()}


def test_help_gives_the_meaning_of_every_keyword():
    for subject in (jaxmed.fit, jaxmed.Classifier):
        described = re.findall(r"^    (\w+): \S", subject.__doc__, re.MULTILINE)
        assert {*inspect.signature(subject).parameters} <= {*described}


@pytest.mark.parametrize(("typed", "meant"), [("sead", "seed"), ("label_colum", "label_column")])
def test_a_misspelt_keyword_suggests_the_right_one(typed, meant):
    with pytest.raises(JaxmedError, match=f"unknown option '{typed}'.*Did you mean '{meant}'"):
        jaxmed.fit("nowhere", **{typed: 1})
