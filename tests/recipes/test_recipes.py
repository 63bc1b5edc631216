"""Each system goes through the one pipeline, at a tiny size."""

import csv
import json
from dataclasses import replace

import jax
import numpy as np
import pytest
from flax import nnx
from tiny_members import from_scratch, shrunk

import jaxmed
from jaxmed import JaxmedError, hardware
from jaxmed.data import read_dataset, split_dataset
from jaxmed.learning import Context, Fold
from jaxmed.learning.learners.channels import select_channels
from jaxmed.learning.learners.gradient_descent import make_trainers
from jaxmed.learning.untrained import UntrainedModel
from jaxmed.models import UNetEncoder, get_weights, load_trunk
from jaxmed.models.trunks import pretrained
from jaxmed.pipeline.settings import Settings
from jaxmed.progress import Progress
from jaxmed.recipes import RECIPES, Budget
from jaxmed.report import summary
from jaxmed.search import Search
from jaxmed.targets import Classes
from jaxmed.training import Examples, Preparation, Stage
from jaxmed.training.family import Family

KEY = jax.random.key(0)


class Notes(Progress):
    def __init__(self):
        self.lines = []

    def note(self, message):
        self.lines.append(message)


@pytest.fixture(scope="module")
def mixed_run(phantoms, tmp_path_factory):
    """One ensemble of the four systems, with a baseline and one whose weights cannot be had."""

    def recipe(budget):
        vitnet = shrunk("vitnet", width=8, depth=1)
        extra = shrunk("dpcnn").as_baseline(name="extra")
        return (*from_scratch(), vitnet, shrunk("vgg19").as_baseline(), extra)

    def download(name, real=pretrained._download):
        if name == "vgg19":
            raise pretrained.DownloadError("cannot download the weights of vgg19")
        return real(name)

    folder, notes = tmp_path_factory.mktemp("mixed") / "run", Notes()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pretrained, "_download", download)
        return (
            jaxmed.fit(phantoms, recipe, baselines=True, out=folder, progress=notes),
            folder,
            notes.lines,
        )


def test_every_system_predicts_from_its_folder_as_it_did_in_the_test(mixed_run, phantoms):
    rows = list(csv.DictReader((mixed_run[1] / "predictions.csv").read_text().splitlines()))
    expected = [[float(v) for k, v in row.items() if k.startswith("p_")] for row in rows]
    predicted = jaxmed.load(mixed_run[1]).predict_proba(
        [phantoms.parent / row["path"] for row in rows]
    )
    np.testing.assert_allclose(predicted, expected, atol=1e-6)


def test_baselines_are_in_the_table_and_outside_the_ensemble(mixed_run):
    classifier, _, notes = mixed_run
    systems = ["mgwo-cnn", "dpcnn", "densenet-hybwwoa", "vitnet"]
    assert list(classifier.members) == list(classifier.metrics["members"]) == systems
    table = summary(classifier.metrics).renderables[0]
    names = [str(cell).split() for cell in table.columns[0].cells]
    assert names[4:] == [
        ["ensemble"],
        ["extra", "baseline"],
        ["largest", "class", "baseline"],
        ["vgg19", "skipped"],
    ]
    assert "Skipping a baseline: cannot download the weights of vgg19." in notes


def test_the_time_is_forecast_before_any_training(mixed_run):
    starts = [note.split()[0] for note in mixed_run[2]]
    assert starts.index("On") < starts.index("mgwo-cnn:")


def test_the_run_records_the_autoencoder_and_the_channels_it_kept(mixed_run):
    run = json.loads((mixed_run[1] / "run.json").read_text())
    member, model = run["members"]["densenet-hybwwoa"], mixed_run[0].members["densenet-hybwwoa"]
    assert member["autoencoder_history"]["validation_absolute_error"][0] > 0
    assert 0 <= member["histories"][0]["validation_accuracy"][0] <= 1
    kept = run["models"]["densenet-hybwwoa"]["hyperparameters"]["kept"]
    assert model.fitted.parameters[0]["network"]["densenet/stem/kernel"].shape[2] == len(kept) < 8


def changed_by_stage(member, phantoms):
    """Return the weights that are not as they started, after the first stage and after both."""
    dataset, loaded = read_dataset(phantoms), UntrainedModel.of(member)
    split = split_dataset(dataset, 0)
    split = replace(split, validation=split.train)  # So that training is an improvement.
    target, context = Classes.of(dataset), Context(inherited=loaded.inherited)
    folds = [loaded.fold(dataset, split, target)]
    (trainer,) = make_trainers(member.network, member.largest(), folds, target, KEY, context)
    for stages in (member.stages[:1], member.stages):
        (outcome,) = trainer.fit([member.largest()], stages)
        yield (
            loaded,
            {p for p, w in loaded.inherited.items() if not np.array_equal(w, outcome.weights[p])},
        )


def test_vitnet_leaves_the_trunk_alone_and_then_changes_only_its_last_bottleneck(phantoms):
    (_, first), (loaded, second) = changed_by_stage(shrunk("vitnet", width=8, depth=1), phantoms)
    assert first == set()
    layers = [("convs", "kernel"), ("norms", "scale"), ("norms", "bias")]
    assert second == {f"bottleneck/{a}/{i}/{b}" for a, b in layers for i in range(3)}
    rejoined = get_weights(loaded.input.trunk) | {
        path.replace("bottleneck", "body/stages/3/2"): w for path, w in loaded.inherited.items()
    }
    jax.tree.map(np.testing.assert_array_equal, rejoined, get_weights(load_trunk("resnet50")))


def test_fine_tuning_reaches_every_parameter_and_no_statistic(phantoms):
    (member,) = Settings(recipe="resnet18", budget="quick", fine_tune=True, image_size=32).members()
    (_, first), (loaded, second) = changed_by_stage(member, phantoms)
    assert first == set()
    assert second == {path for path in loaded.inherited if not path.endswith(("mean", "var"))}


def test_hybwwoa_finds_planted_channels():
    """Four channels pass on a colour each of which tells a little. The rest see only noise."""
    rng, planted = np.random.default_rng(0), [3, 11, 20, 29]
    labels = np.arange(400) % 2
    colours = rng.normal(4, 1, (400, 32)) + np.outer(labels, np.isin(range(32), planted)) * 1.3
    images = np.broadcast_to(colours[:, None, None, None], (400, 1, 4, 4, 32)).astype(np.float32)
    weights = get_weights(UNetEncoder(32, 128, rngs=nnx.Rngs(0)), under="encoder/")
    for path in filter(lambda path: path.endswith("kernel"), weights):
        weights[path] = np.zeros(weights[path].shape, np.float32)
        weights[path][1, 1] = np.eye(*weights[path].shape[2:])
    examples, search = Examples(images, labels), Search("hybwwoa", 30, 100)
    fold = Fold(examples, examples, groups=np.arange(400) // 4, strata=labels)
    selection = select_channels(weights, Preparation.raw(images), fold, search, KEY)
    assert set(planted) <= set(selection.indices)
    assert selection.mask.mean() < 0.6


def test_a_run_that_cannot_fit_says_what_to_lower(phantoms, monkeypatch):
    monkeypatch.setattr(hardware, "free_bytes", lambda: 2 << 30)
    with pytest.raises(JaxmedError, match=r"memory.*lower --image-size from 1024 to about \d+"):
        jaxmed.fit(phantoms, "dpcnn", image_size=1024)


def test_the_cost_of_a_network_counts_its_multiplications():
    cost = Family.of(jaxmed.models.NETWORKS["dpcnn"], (224, 224, 3), 2, {}).cost(())
    assert cost.flops == 2 * (
        2 * 222**2 * 27 * 32 + 2 * 109**2 * 288 * 64 + 373_248 * 128 + 128 * 2
    )


@pytest.mark.parametrize(
    ("recipe", "options", "message"),
    [
        ("dpcnn", {"fine_tune": True}, "needs a trunk as the recipe"),
        ("inceptionv3", {"image_size": 64}, "at least 75"),
    ],
)
def test_settings_that_cannot_work_are_refused(recipe, options, message, phantoms):
    with pytest.raises(JaxmedError, match=message):
        jaxmed.fit(phantoms, recipe, **options)


def test_the_paper_budgets_have_the_published_protocols():
    vitnet, mgwo, dpcnn, densenet = (
        RECIPES[name](Budget.PAPER)[0]
        for name in ("vitnet", "mgwo-cnn", "dpcnn", "densenet-hybwwoa")
    )
    assert sum(stage.epochs for stage in vitnet.stages) == 50
    assert (mgwo.search, mgwo.stages) == (Search("mgwo", 10, 1 + 2 * 30), (Stage(100, 10, 5),))
    assert (dpcnn.image_size, dpcnn.fixed["learning_rate"], dpcnn.stages) == (
        224,
        1e-3,
        (Stage(50, 10),),
    )
    assert (densenet.autoencoder.stage, len(densenet.fixed["depths"])) == (Stage(100, 15), 4)
