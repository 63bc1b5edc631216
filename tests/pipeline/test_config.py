import tomllib

import numpy as np
import pytest

import jaxmed
from jaxmed import JaxmedError
from jaxmed.learning import LEARNERS, Learner
from jaxmed.pipeline.config import resolve, save_config
from jaxmed.pipeline.settings import Settings
from jaxmed.recipes import RECIPES, like
from jaxmed.search import Log

OWN = """
seed = 4
data = { rename = { "é" = "b" }, labels = "sheet.csv" }

[members.small]
like = "woaenet/lvm"
preprocessing = { min_max = {}, gaussian_filter = { sigma = 2 } }
search = { optimizer = "gwo" }
fixed = { dropout = 0 }
space.learning_rate = { log = [1e-4, 1e-3] }
"""


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", **given):
        (tmp_path / "own.toml").write_bytes(text.encode(encoding))
        return resolve({"config": tmp_path / "own.toml", **given})

    return read


def test_a_member_changes_only_what_it_names(read, tmp_path):
    settings, options = read(OWN, budget="quick")
    (member,), base = settings.members(), like("woaenet/lvm", "quick")
    assert (member.name, member.image_size, member.fixed) == ("small", 32, {"dropout": 0})
    assert (member.search.optimizer, member.search.population) == ("gwo", base.search.population)
    assert member.space.keys() == base.space.keys() - {"dropout"}
    assert member.space["learning_rate"] == Log(1e-4, 1e-3)
    assert [*member.preprocessing] == ["min_max", "gaussian_filter"]
    assert options == {"rename": {"é": "b"}, "labels": str(tmp_path / "sheet.csv")}


def test_arguments_take_precedence_even_at_their_defaults(read):
    assert [read(OWN, seed=seed)[0].seed for seed in (None, 0)] == [4, 0]


def test_a_file_from_notepad_reads_the_same(read):
    saved = read(OWN.replace("\n", "\r\n"), "utf-8-sig")
    assert (saved[0].members(), saved[1]) == (read(OWN)[0].members(), read(OWN)[1])
    with pytest.raises(JaxmedError, match="not UTF-8"):
        read(OWN, "utf-16")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seed", "sead", "Did you mean 'seed'"),
        ("rename", "renam", "Did you mean 'rename'"),
        ("like", "liek", "members.small key 'liek'.*Did you mean 'like'"),
        ("optimizer", "optimiser", "members.small.search key.*Did you mean 'optimizer'"),
        ("learning_rate", "learningrate", "Did you mean 'learning_rate'"),
        ("min_max", "minmax", "Did you mean 'min_max'"),
        ("sigma", "sigm", "Did you mean 'sigma'"),
        ("log =", "logs =", "Did you mean 'log'"),
        ("= 4", '= "4"', "seed must be a whole number"),
        ("= 4", "= 4,", "line 2"),
        ("dropout = 0", 'dropout = "no"', "dropout must be a number"),
        ("dropout = 0", "learning_rate = 1", "both fixed and in its space"),
        ("[1e-4, 1e-3]", "[1e-4]", r"must be \[low, high\]"),
        ("woaenet/lvm", "woaenet", "several members"),
        ('like = "woaenet/lvm"', "", "needs image_size"),
        ('like = "woaenet/lvm"', "image_size = 32", "small: it needs a network"),
        ('like = "woaenet/lvm"', 'image_size = 32\nnetwork = "lvm"', "at least one stage"),
        ("fixed =", "views = -1\nfixed =", "small.views must be a whole number from 0 to 100"),
        ("fixed =", "stages = [{ epoch = 1 }]\nfixed =", "Did you mean 'epochs'"),
        ("fixed =", "stages = [{ rate = 1 }]\nfixed =", "small.stages needs epochs"),
        ('"gwo"', "1", "small.search.optimizer must be text in quotes, not 1"),
        ('= "b"', "= 1", "data.rename.é must be text in quotes"),
        ("seed = 4", "seed = true", "seed must be a whole number"),
        ("seed = 4", "positive = [1.5]", "positive must be text in quotes or .* a list"),
        (OWN, "", "no settings"),
        ("seed = 4", 'recipe = "auto"', "members of its own"),
    ],
)
def test_a_mistake_is_named(old, new, message, read):
    with pytest.raises(JaxmedError, match=f"own.toml: .*{message}"):
        read(OWN.replace(old, new))


@pytest.mark.parametrize("budget", ["standard", "paper"])
@pytest.mark.parametrize("recipe", [*RECIPES][:7])
def test_saved_settings_give_back_the_same_members(recipe, budget, tmp_path):
    settings = Settings(recipe=recipe, budget=budget, baselines=True, positive=[1])
    save_config(tmp_path / "saved.toml", settings, settings.members(), {})
    members = resolve({"config": tmp_path / "saved.toml"})[0].members()
    assert members == settings.members()
    for read, saved in zip(members, settings.members(), strict=True):
        assert [*read.space, *read.preprocessing] == [*saved.space, *saved.preprocessing]
        assert read.search.prunes == (budget != "paper")


def test_saved_settings_repeat_the_run(fitted, phantoms, same_weights):
    classifier, folder = fitted
    assert tomllib.loads((folder / "settings.toml").read_text())["budget"] == "quick"
    assert same_weights(jaxmed.fit(phantoms, config=folder / "settings.toml"), classifier)


def test_numpy_values_are_checked_and_saved_as_numbers(tmp_path):
    member = like("dpcnn", "quick", views=np.int8(2), fixed={"dropout": np.float64(0.25)})
    settings = Settings(recipe=lambda budget: [member], seed=np.int64(3))
    save_config(tmp_path / "saved.toml", settings, [member], {"rename": {np.int64(1): "a"}})
    read, options = resolve({"config": tmp_path / "saved.toml"})
    assert (read.seed, read.members(), options) == (3, [member], {"rename": {"1": "a"}})
    for folds in (np.int64(1), 101, 2.0, "2"):
        with pytest.raises(JaxmedError, match="folds must be a whole number from 2 to 100"):
            Settings(folds=folds)


def test_another_learner_needs_no_network_or_stages(read, tmp_path, monkeypatch):
    class Mine(Learner):
        fit = logits = None

    monkeypatch.setitem(LEARNERS, "mine", Mine)
    settings, _ = read('members.own = { learner = "mine", image_size = 32 }')
    save_config(tmp_path / "saved.toml", settings, settings.members(), {})
    saved = tomllib.loads((tmp_path / "saved.toml").read_text())["members"]["own"]
    assert (saved["learner"], saved.keys() & {"network", "input"}) == ("mine", set())
    assert resolve({"config": tmp_path / "saved.toml"})[0].members() == settings.members()
