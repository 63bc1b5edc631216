"""The trainer's promise: in any population, a candidate learns what it would have alone."""

import functools
import itertools
import re
from contextlib import suppress
from dataclasses import replace

import jax
import numpy as np
import optax
import pytest
from flax import nnx

from jaxmed import JaxmedError
from jaxmed.data import Augmentation
from jaxmed.models import NETWORKS, get_weights, set_weights
from jaxmed.storage.journal import open_journal
from jaxmed.training import (
    Candidate,
    EpochMetrics,
    Examples,
    Objective,
    Preparation,
    Stage,
    Threaded,
    Trainer,
    Vmapped,
    draw_epoch,
    step,
)

KEY = jax.random.key(7)
CLASSES, EPOCHS = 3, 2
STAGES = [Stage(EPOCHS)]
REGRESSOR = Candidate(0.03, network={"units": 16, "dropout": 0.0})
AUGMENTATIONS = {
    "dense-head": None,
    "lvm": Augmentation(shear=0.2, zoom=0.2, flip=True),
    "mgwo-cnn": Augmentation(rotation=(-5, 5)),
    "unet": None,
}
PLACEMENTS = {
    "threaded": Threaded(sizes=2),
    "threaded in passes": Threaded(sizes=1, cached_numbers=0, pass_rows=4),
    "vmapped in one program": Vmapped(),
    "vmapped by size": Vmapped(small_bytes=0),
}


def population(name):
    rows = [
        (3e-3, 0.8, 1e-3, "adam", 5, 0.3, "relu", 7, (3, 4, 5)),
        (5e-2, 0.9, 1e-2, "sgd", 16, 0.1, "elu", 16, (6, 8, 10)),
        (1e-3, 0.5, 1e-4, "rmsprop", 8, 0.5, "leaky_relu", 11, (5, 2, 9)),
    ]
    candidates = []
    for *own, dropout, activation, units, filters in rows:
        network = {"dropout": dropout, "activation": activation, "units": units}
        if name == "lvm":
            network |= {f"filters{i}": count for i, count in enumerate(filters, start=1)}
        if name == "mgwo-cnn":
            kernel_size = 3 if activation == "relu" else 5
            network = {
                "dropout": dropout,
                "filters": filters[0],
                "kernel_size": kernel_size,
                "units": 6,
            }
        if name == "unet":
            network = {"dropout": dropout, "noise": dropout, "features": 8}
        candidates.append(Candidate(*own, network))
    return candidates


def examples(name, count, seed):
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % 4 % CLASSES
    if name != "dense-head":
        return Examples(rng.integers(256, size=(count, 1, 17, 16, 3), dtype=np.uint8), labels)
    noise = rng.normal(size=(count, 2, 20))
    return Examples((noise + 2 * np.eye(20)[labels, None]).astype(np.float32), labels)


def make_trainer(name, schedule, **options):
    data = examples(name, 21, seed=0), examples(name, 19, seed=1)
    options = {"key": KEY, "augmentation": AUGMENTATIONS[name], "schedule": schedule} | options
    options.setdefault("precision", "float32")
    return Trainer(NETWORKS[name], *data, CLASSES, largest=population(name)[1], **options)


@functools.cache
def train_alone(name, position):
    """Train an ordinary Flax module with plain optax. Return its loss and weights by epoch."""
    candidate = population(name)[position]
    training, validation = examples(name, 21, seed=0), examples(name, 19, seed=1)
    prepare = Preparation.fit(training.inputs, AUGMENTATIONS[name])
    shape = training.inputs.shape[2:]
    module = NETWORKS[name].module(shape, CLASSES, **candidate.network, rngs=nnx.Rngs(KEY))
    rate, momentum = candidate.learning_rate, candidate.momentum
    rule = {
        "adam": optax.adam(rate, b1=momentum),
        "sgd": optax.sgd(rate, momentum),
        "rmsprop": optax.rmsprop(rate, momentum=momentum),
    }[candidate.optimizer]
    optimizer = nnx.Optimizer(module, rule, wrt=nnx.Param)

    def measure(module, inputs, labels, keys=None):
        inputs = prepare(inputs, keys)
        outputs = module(inputs, keys)
        if name == "unet":
            return ((outputs - inputs) ** 2).mean(), abs(outputs - inputs).mean()
        losses = optax.softmax_cross_entropy_with_integer_labels(outputs, labels)
        return losses.mean(), (outputs.argmax(axis=1) == labels).mean()

    def loss(module, *batch):
        kernels = [w for path, w in get_weights(module).items() if path.endswith("kernel")]
        kernels = [module.hidden.kernel[...]] if name == "dense-head" else kernels
        measured = measure(module, *batch)
        return measured[0] + candidate.l2 * sum((w**2).sum() for w in kernels), measured

    @nnx.jit
    def step(module, optimizer, *batch):
        grads, measured = nnx.grad(loss, has_aux=True)(module, *batch)
        optimizer.update(module, grads)
        return measured

    history, fixed = [], jax.random.wrap_key_data(np.indices((19, 2), np.uint32)[0])
    for number in range(EPOCHS):
        epoch, trained = draw_epoch(training, KEY, number), 0
        for start in range(0, len(epoch.images), candidate.batch_size):
            images, views, keys = (part[start : start + candidate.batch_size] for part in epoch)
            batch = training.inputs[images, views], training.labels[images]
            measured = step(module, optimizer, *batch, jax.random.wrap_key_data(keys))
            trained += np.array(measured) * len(images) / len(epoch.images)
        held = validation.inputs[:, 0], validation.labels, fixed if name == "unet" else None
        measured = EpochMetrics(0, rate, *trained, *np.array(nnx.jit(measure)(module, *held)))
        history.append((measured, get_weights(module)))
    return history


def assert_same_as_alone(outcome, name, position):
    history = train_alone(name, position)
    # An image that loses all its units to dropout has tied logits, which rounding decides.
    for field in EpochMetrics._fields:
        np.testing.assert_allclose(
            [getattr(epoch, field) for epoch in outcome.history],
            [getattr(epoch, field) for epoch, _ in history],
            rtol=2e-4,
            atol=1 / 21 if field == "training_metric" and name != "unet" else 0,
        )
    _, weights = min(history, key=lambda epoch: epoch[0].validation_loss)
    assert outcome.weights.keys() == weights.keys()
    for path, expected in weights.items():
        np.testing.assert_allclose(outcome.weights[path], expected, 1e-4, 1e-5, strict=True)


@pytest.mark.parametrize(
    ("name", "schedule"),
    [
        *itertools.product(["dense-head", "lvm"], PLACEMENTS),
        *itertools.product(["mgwo-cnn"], ["threaded in passes", "vmapped in one program"]),
        ("unet", "vmapped in one program"),
    ],
)
def test_a_candidate_in_a_mixed_population_equals_itself_alone(name, schedule):
    outcomes = make_trainer(name, PLACEMENTS[schedule]).fit(population(name), STAGES)
    for position, outcome in enumerate(outcomes):
        assert_same_as_alone(outcome, name, position)


@pytest.mark.parametrize("schedule", ["threaded in passes", "vmapped in one program"])
def test_streaming_from_the_host_changes_nothing(schedule):
    trainer = make_trainer("dense-head", PLACEMENTS[schedule], resident_bytes=6 * 160)
    for position, outcome in enumerate(trainer.fit(population("dense-head"), STAGES)):
        assert_same_as_alone(outcome, "dense-head", position)


@pytest.mark.parametrize("schedule", ["threaded", "vmapped in one program"])
def test_a_diverging_candidate_harms_no_neighbour(schedule):
    first, second, third = population("dense-head")
    trainer = make_trainer("dense-head", PLACEMENTS[schedule])
    outcomes = trainer.fit([first, replace(second, learning_rate=1e30), third], STAGES)
    assert [outcome.status for outcome in outcomes] == ["ok", "diverged", "ok"]
    assert (outcomes[1].fitness, outcomes[1].weights) == (np.inf, None)
    assert_same_as_alone(outcomes[0], "dense-head", 0)
    assert_same_as_alone(outcomes[2], "dense-head", 2)


def test_fitness_is_the_last_validation_loss_without_the_penalty():
    outcomes = make_trainer("dense-head", PLACEMENTS["threaded"]).score(
        population("dense-head"), *STAGES
    )
    expected = [train_alone("dense-head", position)[-1][0].validation_loss for position in range(3)]
    np.testing.assert_allclose([outcome.fitness for outcome in outcomes], expected, rtol=1e-4)


@pytest.mark.parametrize("schedule", PLACEMENTS)
def test_later_generations_compile_nothing(schedule, caplog):
    def compilations(candidates):
        caplog.clear()
        jax.config.update("jax_log_compiles", True)  # The context manager misses other threads.
        try:
            trainer.score(candidates, Stage(1))
        finally:
            jax.config.update("jax_log_compiles", False)
        return sum("Compiling" in message for message in caplog.messages)

    jax.clear_caches()
    trainer = make_trainer("dense-head", PLACEMENTS[schedule])
    first = population("dense-head")
    later = [
        replace(
            candidate,
            learning_rate=0.02,
            momentum=0.6,
            l2=0.0,
            batch_size=batch_size,
            network={"dropout": 0.2, "activation": "elu", "units": units},
        )
        for candidate, batch_size, units in zip(first, [6, 13, 7], [5, 12, 9], strict=True)
    ]
    assert compilations(first) > 0
    assert compilations(later[:1]) == 0
    assert compilations(later * 3) == 0


def test_fit_stops_early_and_keeps_the_best_epoch():
    candidate = replace(population("dense-head")[0], learning_rate=0.1)
    trainer = make_trainer("dense-head", PLACEMENTS["threaded"])
    (outcome,) = trainer.fit([candidate], [Stage(200, patience=3)])
    best = int(np.argmin([epoch.validation_loss for epoch in outcome.history]))
    assert len(outcome.history) == best + 4 < 200
    (shorter,) = trainer.fit([candidate], [Stage(best + 1)])
    jax.tree.map(np.testing.assert_array_equal, outcome.weights, shorter.weights)


def test_each_candidate_halves_its_rate_and_changes_stage_as_it_would_alone():
    candidates = [replace(c, learning_rate=10 * c.learning_rate) for c in population("dense-head")]
    stages = [Stage(60, patience=5, plateau=2, frozen=("output/",)), Stage(2, rate=0.1)]
    together = make_trainer("dense-head", PLACEMENTS["vmapped in one program"]).fit(
        candidates, stages
    )
    assert len({len(outcome.history) for outcome in together}) > 1
    for candidate, outcome in zip(candidates, together, strict=True):
        (alone,) = make_trainer("dense-head", PLACEMENTS["threaded"]).fit([candidate], stages)
        np.testing.assert_allclose(outcome.history, alone.history, rtol=1e-2, atol=1e-4)
    *_, a, b, c, d, e, second, _ = (epoch.learning_rate for epoch in together[1].history)
    assert [a, b, c, d, e, second] == pytest.approx([a, a, a / 2, a / 2, a / 4, 0.05])


def test_a_halved_rate_reaches_the_weights():
    candidate = replace(population("dense-head")[0], learning_rate=0.1)
    trainer = make_trainer("dense-head", PLACEMENTS["threaded"])
    steady, halved = (
        trainer.fit([candidate], [Stage(30, plateau=p)])[0].history for p in (None, 1)
    )
    first = [epoch.learning_rate for epoch in halved].index(0.05)
    assert steady[:first] == halved[:first]
    assert steady[first].validation_loss != halved[first].validation_loss


def test_candidates_that_differ_in_a_static_setting_get_a_program_each():
    small, large, _ = population("unet")
    candidates = [replace(small, network={"features": 4}), large]
    outcomes = make_trainer("unet", PLACEMENTS["vmapped in one program"]).fit(
        candidates, [Stage(1)]
    )
    assert [outcome.weights["encoder/convs/2/bias"].shape for outcome in outcomes] == [(4,), (8,)]


def test_an_epoch_evens_out_the_classes_and_uses_every_view():
    data = Examples(np.zeros((100, 3, 1)), np.repeat([0, 1], [90, 10]))
    epoch = draw_epoch(data, KEY, 0)
    assert np.bincount(data.labels[epoch.images]).tolist() == [50, 50]
    counts = np.bincount(epoch.images, minlength=100)
    assert (counts[:90].max(), set(counts[90:])) == (1, {5})
    assert set(epoch.views) == {0, 1, 2}
    assert not np.array_equal(epoch.images, draw_epoch(data, KEY, 1).images)


def test_a_candidate_beyond_the_largest_is_refused():
    with pytest.raises(JaxmedError, match="larger than"):
        make_trainer("dense-head", None).score(
            [Candidate(batch_size=8, network={"units": 17})], Stage(1)
        )


def test_a_candidate_above_the_threshold_stops_and_the_rest_are_untouched():
    losses = [train_alone("dense-head", position)[0][0].validation_loss for position in range(3)]
    trainer = make_trainer("dense-head", PLACEMENTS["vmapped in one program"])
    threshold = float(sum(sorted(losses)[1:]) / 2)
    for position, outcome in enumerate(
        trainer.score(population("dense-head"), *STAGES, thresholds={0: threshold})
    ):
        status, epoch = ("stopped", 0) if losses[position] > threshold else ("ok", 1)
        expected = train_alone("dense-head", position)[epoch][0].validation_loss
        assert (outcome.status, outcome.fitness) == (status, pytest.approx(expected, rel=1e-4))


def test_a_mixed_step_has_bfloat16_products_and_never_asks_the_host(monkeypatch):
    """A GPU waits on the host at every turn of a ``while``, and at every ``cond``."""
    programs, train = [], step.train
    monkeypatch.setattr(
        step, "train", lambda *a: programs.append(train.trace(*a).jaxpr) or train(*a)
    )
    trainer = make_trainer("mgwo-cnn", Vmapped(form="products"), precision="mixed")
    for position, outcome in enumerate(trainer.fit(population("mgwo-cnn"), [Stage(1)])):
        exact = train_alone("mgwo-cnn", position)[0][0].validation_loss
        assert outcome.fitness == pytest.approx(exact, rel=0.05)
        assert {weights.dtype.name for weights in outcome.weights.values()} == {"float32"}
    text = str(programs[0])
    assert re.search(r"bf16\[[\d,]+\] = dot_general", text)
    assert not re.search(r"= (while|cond)\[", text)


@pytest.mark.parametrize("order", [1, -1], ids=["threaded first", "vmapped first"])
def test_two_epochs_and_three_more_in_another_population_equal_five(order):
    name, placements = "dense-head", ["threaded", "vmapped in one program"][::order]
    before, after = (make_trainer(name, PLACEMENTS[one]) for one in placements)
    fresh, counted = after.start(population(name)), []
    five = after.advance(fresh, Stage(5))
    two = before.advance(fresh, Stage(2))
    joined = after.advance([two[2], fresh[1], two[0]], Stage(5), counted.append)[::-1]
    assert sum(counted) == 3 + 5 + 3
    for parts, whole in zip(joined, five, strict=True):
        np.testing.assert_allclose(parts.outcome.history, whole.outcome.history, rtol=2e-4)
        close = functools.partial(np.testing.assert_allclose, rtol=1e-3, atol=1e-4, strict=True)
        jax.tree.map(close, parts.arrays, whole.arrays)
    scored = after.score(population(name), Stage(5))
    assert [one.history for one in scored] == [one.outcome.history for one in five]


def test_a_state_goes_on_only_in_a_longer_stage_of_the_same_kind():
    trainer = make_trainer("dense-head", PLACEMENTS["threaded"])
    states = trainer.advance(trainer.start(population("dense-head")[:1]), Stage(2))
    for stage in (Stage(2), Stage(5, frozen=("output/",))):
        with pytest.raises(JaxmedError, match="the same stage with more epochs"):
            trainer.advance(states, stage)


def test_a_resumed_job_trains_a_lost_state_again_to_the_same_result(tmp_path):
    def two_epochs(journal):
        trainer = make_trainer("dense-head", PLACEMENTS["threaded"], journal=journal)
        return trainer, trainer.advance(trainer.start(population("dense-head")), Stage(2))

    with suppress(KeyboardInterrupt), open_journal(tmp_path, {}, "") as journal:
        _, kept = two_epochs(journal)
        raise KeyboardInterrupt
    with open_journal(tmp_path, {}, "") as journal:
        trainer, lost = two_epochs(journal)
        assert [(one.outcome, one.arrays) for one in lost] == [(one.outcome, None) for one in kept]
    resumed, unbroken = (trainer.advance(states, Stage(5)) for states in (lost, kept))
    assert [one.outcome.history for one in resumed] == [one.outcome.history for one in unbroken]


def test_the_journal_knows_an_objective_again_at_another_address():
    first, second = (Objective(lambda outputs, labels: None, "error") for _ in range(2))
    journal = make_trainer("dense-head", None).journal
    assert journal.under(first) == journal.under(second) != journal.under(first, 1)


def errors(outputs, labels):
    return ((outputs - labels) ** 2).mean(axis=1), abs(outputs - labels).mean(axis=1)


def regression(measure, balanced=False, schedule=None):
    """Return a trainer for two fractional targets, and its validation examples."""
    inputs = np.random.default_rng(0).normal(size=(96, 1, 3)).astype("f")
    labels = inputs[:, 0] @ [[0.3, 0], [-0.2, 0.1], [0, 0.4]]
    sets = [Examples(inputs[rows], labels[rows], balanced) for rows in (slice(64), slice(64, 96))]
    options = {"objective": Objective(measure, "error"), "schedule": schedule, "key": KEY}
    return Trainer(NETWORKS["dense-head"], *sets, 2, REGRESSOR, **options), sets[1]


@pytest.mark.parametrize("schedule", ["threaded", "vmapped"])
def test_a_regression_learns_and_reports_its_own_loss_and_metric(schedule):
    trainer, held = regression(errors, schedule=schedule)
    (outcome,) = trainer.fit([REGRESSOR], [Stage(30)])
    module = NETWORKS["dense-head"].module((3,), 2, **REGRESSOR.network, rngs=nnx.Rngs(0))
    outputs = set_weights(module, outcome.weights)(trainer.preparation(held.inputs[:, 0]), None)
    best = min(outcome.history, key=lambda epoch: epoch.validation_loss)
    np.testing.assert_allclose(best[-2:], np.mean(errors(outputs, held.labels), axis=1), rtol=1e-2)
    assert outcome.fitness < 0.1 * held.labels.var()


@pytest.mark.parametrize(
    ("measure", "balanced", "message"),
    [
        (errors, True, "balanced=False"),
        (lambda outputs, labels: (outputs.mean(), labels.mean()), False, "for each of 32 examples"),
    ],
)
def test_a_mistake_in_a_regression_is_named(measure, balanced, message):
    with pytest.raises(JaxmedError, match=message):
        regression(measure, balanced)[0].score([REGRESSOR], Stage(1))
