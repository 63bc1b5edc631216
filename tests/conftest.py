import csv
import gc
import os
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxmed
from jaxmed import hardware
from jaxmed.data import write_phantoms
from jaxmed.models import NETWORKS
from jaxmed.pipeline.settings import Settings
from jaxmed.recipes.woaenet import woaenet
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
def same_weights():
    """A function that says whether two classifiers learnt exactly the same."""

    def compare(*classifiers):
        arrays = ([model.arrays() for model in c.members.values()] for c in classifiers)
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
        sizes = {*NETWORKS[member.network].widths, "batch_size", "optimizer"} & {*member.space}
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
