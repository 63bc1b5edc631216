"""Compile, for an H100 and a T4, each kind of program that a job on one GPU would run.

``make gpu-check`` runs this. The jobs come from the registries, so a new trunk, recipe or optimizer
is checked as soon as it is registered. Some faults abort the compiler, which pytest-xdist reports
as a crashed worker beside the name of the job.
"""

from dataclasses import replace

import absent_gpu
import jax
import numpy as np
import pytest
from flax import nnx

import jaxmed
from jaxmed import hardware
from jaxmed.data import write_phantoms
from jaxmed.learning import untrained
from jaxmed.models import NETWORKS, TRUNKS, Trunk
from jaxmed.models.kernels import convolution
from jaxmed.optim import OPTIMIZERS
from jaxmed.optim.driver import Driver
from jaxmed.optim.solve import evolve
from jaxmed.recipes import RECIPES, recipe_members
from jaxmed.search import select_features
from jaxmed.training import forms, memory, placements
from jaxmed.training.family import Family

SYSTEMS = [name for name in RECIPES if name not in TRUNKS]
TRAINING = {"start", "train", "validate", "predict", "attribute", "_calibrate"}


def shallow(architecture):
    """Leave out each block of a trunk that has the same shapes as the one before it."""

    def shapes(block):
        return [np.shape(leaf) for leaf in jax.tree.leaves(block)]

    def build(*, rngs):
        body = architecture(rngs=rngs)
        for blocks in [node for _, node in nnx.iter_graph(body) if isinstance(node, nnx.List)]:
            for index in range(len(blocks) - 1, 1, -1):
                own, before = shapes(blocks[index]), shapes(blocks[index - 1])
                if own == before and len(own) > 4:  # A single layer is not a block.
                    del blocks[index]
        return body

    return build


@pytest.fixture(scope="module", autouse=True)
def shallow_trunks():
    with pytest.MonkeyPatch.context() as patch:
        for name, one in TRUNKS.items():
            patch.setitem(TRUNKS, name, replace(one, architecture=shallow(one.architecture)))
        yield


@pytest.fixture(params=absent_gpu.CARDS)
def called(request, tmp_path, tmp_path_factory, worker_id, monkeypatch):
    """Install each card in turn, and return the names of the programs that are then called."""
    monkeypatch.setenv("JAXMED_CACHE", str(tmp_path))
    monkeypatch.setattr(untrained, "load_trunk", lambda name, _: Trunk(name, rngs=None))
    own = tmp_path_factory.getbasetemp()  # Under xdist, the workers' folders lie side by side.
    (marks := (own if worker_id == "master" else own.parent) / "compiled").mkdir(exist_ok=True)
    yield absent_gpu.install(absent_gpu.CARDS[request.param], marks, monkeypatch)
    jax.clear_caches()


@pytest.fixture(scope="module")
def fit(tmp_path_factory):
    """Fit members at their smallest, and explain one image."""
    data = write_phantoms(tmp_path_factory.mktemp("phantoms"), patients=36, slices=1)

    def shrink(member):
        return replace(
            member,
            image_size=max(TRUNKS[member.trunk].least_size, 56) if member.trunk else 32,
            search=replace(member.search, generations=1),
            search_epochs=1,
            stages=tuple(replace(stage, epochs=1) for stage in member.stages),
            views=1,
            most_views=None,
            inner_folds=min(member.inner_folds, 2),
        )

    def run(members, **options):
        classifier = jaxmed.fit(data, lambda _: [*map(shrink, members)], **options)
        classifier.explain(np.zeros((32, 32, 3), np.uint8), classifier.classes[0])

    return run


@pytest.mark.parametrize("trunk", TRUNKS)
def test_a_fine_tuned_trunk(trunk, fit, called):
    (member,) = recipe_members(trunk, "quick", fine_tune=True)
    # A first stage, which trains the output layer alone, is the same kind of program for all.
    fit([member if trunk == "resnet18" else replace(member, stages=member.stages[-1:])])
    assert called >= TRAINING


@pytest.mark.parametrize("trunk", TRUNKS)
def test_a_frozen_trunk(trunk, fit, called):
    fit(recipe_members(trunk, "quick"))
    assert called >= TRAINING | {"features", "augment", "marked_features", "_heat"}


@pytest.mark.parametrize("precision", ["float32", "mixed"])
@pytest.mark.parametrize("recipe", SYSTEMS)
def test_a_recipe(recipe, precision, fit, called, monkeypatch):
    members = [member for member in recipe_members(recipe, "quick") if not member.baseline]
    for form in convolution.FORMS:
        in_one_program = placements.Vmapped(padding=1, form=form)
        monkeypatch.setitem(placements.PLACEMENTS, "vmapped", in_one_program)
        fit(members, precision=precision)
        if not (members := [member for member in members if member.space and not member.trunk]):
            break  # Only a population of CNNs has a second form.
    assert called >= TRAINING


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_an_optimizer(optimizer, called):
    def search(driver, key):
        return evolve(driver, lambda points: (points**2).sum(axis=1), 3, key)

    side = jax.numpy.ones(5)
    hardware.program(search)(Driver.create(optimizer, -side, side, 12, 3), jax.random.key(0))
    jaxmed.compare(
        sorted({optimizer, "woa"}), problems=["F1"], runs=2, evaluations=24, population=12
    )
    assert called >= {"search", "_scatter", "_step"}


def test_timing_the_forms_of_convolution(called):
    assert forms.faster_form.__wrapped__() in convolution.FORMS
    assert called == {"loss"}


def test_feature_selection(called):
    features = np.random.default_rng(0).normal(size=(30, 20))
    select_features(features, np.arange(30) % 2, generations=3, key=jax.random.key(0))
    assert called == {"_search"}


@pytest.mark.parametrize("form", convolution.FORMS)
def test_a_population_is_divided_by_the_compilers_figure(form, called):
    member = recipe_members("mgwo-cnn", "paper")[0]
    largest, side = member.largest(), member.image_size
    family = Family.of(NETWORKS[member.network], (side, side, 3), 2, largest.network)
    layout = placements.Vmapped(form=form).layout(family, family.sizes(largest), [largest], True)
    memory.step_bytes.cache_clear()
    needed = memory.step_bytes(family, layout(largest))
    assert memory.count_fitting(family, layout(largest), 10, 3.5 * needed) == 3
    assert memory.count_fitting(family, layout(largest), 1, 0.9 * needed) == 0
