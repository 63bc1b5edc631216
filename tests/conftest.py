import csv
import gc
import json
import os
from dataclasses import replace
from pathlib import Path

import axes  # noqa: F401 (before jaxmed, whose annotated axes it checks)
import jax
import jaxtyping
import numpy as np
import pytest

import jaxmed
from jaxmed import hardware
from jaxmed.data import write_phantoms
from jaxmed.evaluation import call_curves, curves, score, score_call
from jaxmed.models import NETWORKS
from jaxmed.pipeline.settings import Settings
from jaxmed.recipes.woaenet import woaenet
from jaxmed.report import Results, read_csv
from jaxmed.search import Choice, Integer, Search
from jaxmed.training import Stage

collect_ignore = ["absent_gpu.py", "check_gpu.py"]  # `make gpu-check` runs them, by themselves.
gc.set_threshold(200_000)  # As the command does: tracing makes many objects, and little garbage.

# The programs here are tiny, so optimising them would take longer than running them.
os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "true"
jax.config.update("jax_disable_most_optimizations", True)
# On a GPU, the tests compare true float32 results, and their processes share the card.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
jax.config.update("jax_default_matmul_precision", None if hardware.on_cpu() else "highest")


@pytest.fixture
def unchecked_axes():
    """Check no axes: for a wrong array that must meet jaxmed's own message, or for speed."""
    jaxtyping.config.update("jaxtyping_disable", True)
    yield
    jaxtyping.config.update("jaxtyping_disable", False)


@pytest.fixture
def real_data():
    """A folder with herlev/ and brain-mri/."""
    return Path(os.environ.get("JAXMED_DATA") or pytest.skip("needs JAXMED_DATA"))


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Each worker has its own features, and they all share their compiled programs."""
    os.environ["JAXMED_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    if os.environ.get("PYTEST_XDIST_WORKER"):
        jax.config.update("jax_compilation_cache_dir", str(tmp_path_factory.getbasetemp().parent))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.02)


@pytest.fixture(scope="session")
def read_rows():
    """A function from a CSV file to its rows."""
    return lambda file: list(csv.DictReader(file.read_text().splitlines()))


@pytest.fixture(scope="session")
def probabilities():
    """A function from the rows of predictions to their ``p_`` columns, as a matrix."""
    return lambda rows: np.array([[float(r[k]) for k in r if k.startswith("p_")] for r in rows])


@pytest.fixture(scope="session")
def calibrated():
    """A function that returns labels, and the probabilities that they were drawn from."""

    def draw(count, classes, seed=0):
        rng = np.random.default_rng(seed)
        probabilities = rng.dirichlet(np.full(classes, 0.6), count)
        return rng.multinomial(1, probabilities).argmax(axis=1), probabilities

    return draw


@pytest.fixture(scope="session")
def stored_results():
    """A function from the name of a run in tests/reference to a fresh copy of its results."""

    def read(name):
        folder = Path(__file__).parent / "reference" / name
        files = (json.loads((folder / file).read_bytes()) for file in ("run.json", "metrics.json"))
        return Results(*files, read_csv(folder / "trials.csv"), name)

    return read


@pytest.fixture
def regression(stored_results):
    """Made-up results of a task without classes: a searched network, and a ridge regression."""
    about, _, trials, _ = stored_results("run-format-1")
    for key in ("classes", "combiner", "operating_point"):
        del about[key]
    about["data"]["tested_on"] = None
    about["data"]["parts"] = {f"fold {n}": {"images": 19 + n, "patients": 9 + n} for n in (1, 2)}
    history = {
        f"{part}_{name}": [3, 1, 2]
        for part in ("training", "validation")
        for name in ("loss", "mae", "r2")
    }
    lvm = about["members"]["lvm"] | {"histories": [history]}
    ridge = about["members"]["dpcnn"] | {"network": None, "learner": "ridge", "input": "variables"}
    del ridge["histories"]
    members = {"lvm": lvm, "linear": ridge}
    about |= {"task": "regression", "members": members, "models": dict.fromkeys(members)}
    models = {
        "members": {"lvm": {"mae": 5.5, "r2": 0.25}, "linear": {"mae": 6.0, "r2": None}},
        "baselines": {"the mean": {"mae": 1234.56, "r2": -0.01}},
    }
    metrics = {
        **{"mae": 4.56789, "r2": None, "images": 41, "groups": 21, **models},
        **{"split_by": "group", "unit": "patient", "skipped_baselines": ["vgg16"]},
        "folds": {f"fold {n}": {"images": 19 + n, "mae": 4.0 + n, "r2": n / 10} for n in (1, 2)},
        "by": {"site": {"north": {"images": 41, "mae": 7.0, "r2": 0.7, **models}}},
        "warnings": ["Few patients."],
    }
    return Results(about, metrics, trials, "ages")


@pytest.fixture
def screening(stored_results):
    """Made-up results of 20 images, of which a threshold found 6 of 8 and cleared 11 of 12."""
    run, sick = stored_results("run-format-1"), np.arange(20) < 8
    risk = np.repeat([0.9, 0.2, 0.4, 0.1], [6, 2, 1, 11])
    called, groups = risk >= 0.3, np.arange(20)
    said = sick.astype(int), np.c_[1 - risk, risk]
    call = score_call(sick, risk, called, groups)
    point = (
        call
        | call_curves(sick, risk)
        | {"positive": ["ill"], "thresholds": [0.3], "threshold": 0.3}
    )
    scores = score(*said, groups, ["well", "ill"], called.astype(int)) | {"operating_point": point}
    for name in ("sensitivity", "specificity", "precision", "f1"):
        scores[name], scores["intervals"][name] = call[name], call["intervals"][name]
    metrics = {**run.metrics, **scores, **curves(*said, ["well", "ill"])}
    metrics |= {"members": {"lvm": scores}, "by": {"site": {"north": scores}}, "comparisons": {}}
    metrics["baselines"] = {"largest class": scores | {"accuracy": 0.6}}
    run.description.update(classes=["well", "ill"], members={}, models={})
    return run._replace(metrics=metrics)


@pytest.fixture(scope="session")
def same_weights():
    """A function that says whether two classifiers learnt exactly the same."""

    def compare(*classifiers):
        arrays = ([model.fitted.parameters for model in c.members.values()] for c in classifiers)
        return jax.tree.all(jax.tree.map(np.array_equal, *arrays))

    return compare


@pytest.fixture(scope="session")
def phantoms(tmp_path_factory):
    """A manifest of 24 patients with two slices each, in four folds."""
    return write_phantoms(tmp_path_factory.mktemp("phantoms"), patients=24, slices=2)


@pytest.fixture(scope="session")
def tiny_recipe():
    """MobileNetV2 and LVM, each in a single small bucket."""

    def tiny(budget):
        fixed = {"batch_size": Choice(16), "optimizer": Choice("adam"), "units": Integer(15, 16)}
        filters = {f"filters{i}": Choice(8) for i in (1, 2, 3)}
        head, _, lvm, *_ = woaenet(budget)
        small = {
            "image_size": 32,
            "search": Search("woa", 2, 2),
            "search_epochs": 2,
            "stages": (Stage(3),),
        }
        return (
            replace(head, space={**head.space, **fixed}, **small),
            replace(lvm, space={**lvm.space, **fixed, **filters}, **small),
        )

    return tiny


@pytest.fixture(scope="session")
def fitted(phantoms, tiny_recipe, tmp_path_factory):
    """A classifier, and the folder that it was saved in."""
    folder = tmp_path_factory.mktemp("runs") / "tiny"
    return jaxmed.fit(phantoms, tiny_recipe, budget="quick", out=folder), folder


@pytest.fixture
def tiny_jobs(monkeypatch):
    """Let code that was written for users run in seconds, on the same paths."""
    members, compare, tune = Settings.members, jaxmed.compare, jaxmed.tune

    def shrink(member):
        widths = NETWORKS[member.network].widths if member.network else ()
        sizes = {*widths, "batch_size", "optimizer"} & {*member.space}
        return replace(
            member,
            image_size=32 if member.trunk != "dinov2-s" else 56,
            space={**member.space, **{n: Choice(member.space[n].decode(0)) for n in sizes}},
            search=replace(member.search, generations=1),
            search_epochs=1,
            stages=tuple(replace(stage, epochs=1) for stage in member.stages),
            views=min(member.views, 1),
            inner_folds=min(member.inner_folds, 2),
        )

    few = {"runs": 2, "evaluations": 12, "population": 6}
    monkeypatch.setattr(Settings, "members", lambda settings: [*map(shrink, members(settings))])
    monkeypatch.setattr(jaxmed, "compare", lambda *a, **k: compare(*a, **k | few), raising=False)
    monkeypatch.setattr(
        jaxmed, "tune", lambda *a, **k: tune(*a, **k | {"generations": 1}), raising=False
    )
