"""Hyperparameter search for a user's own Flax module."""

from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import nnx
from jaxtyping import PRNGKeyArray
from numpy.typing import ArrayLike

from jaxmed import hosts
from jaxmed.errors import JaxmedError, check_whole
from jaxmed.introspection import stable_repr
from jaxmed.models import Network, set_weights
from jaxmed.models.networks.foreign import Foreign
from jaxmed.optim import Algorithm
from jaxmed.progress import SILENT, Progress, as_progress
from jaxmed.search.module_space import ModuleSpace
from jaxmed.search.networks import search_and_fit
from jaxmed.search.space import extremes
from jaxmed.search.strategy import Search, Trial
from jaxmed.storage.digests import digest
from jaxmed.storage.folders import journal_folder
from jaxmed.storage.journal import open_journal
from jaxmed.storage.locks import locked
from jaxmed.training import Examples, Stage, Trainer

Labelled = tuple[ArrayLike, ArrayLike]


@dataclass(frozen=True)
class Tuning:
    """What ``jaxmed.tune`` returns.

    Attributes:
        best: The winning value of each dimension.
        loss: The validation loss of ``model``. It was chosen by this loss, so test it elsewhere.
        model: The winner at its best epoch: an NNX module after ``eval()``, or a linen module
            that is bound to its ``variables``. Any training flag of its call is yours to set.
        trials: Every candidate of the search, in order.
    """

    best: dict[str, Any]
    loss: float
    model: Any = field(repr=False)
    trials: list[Trial] = field(repr=False)
    _wrapped: Foreign = field(repr=False)

    def predict_proba(self, inputs: ArrayLike) -> jax.Array:
        """Run ``model`` on one batch, as it was validated."""
        return jax.nn.softmax(self._wrapped(jax.numpy.asarray(inputs, np.float32)))


def tune(
    module: Callable[..., Any],
    space: Mapping[str, Any],
    training: Labelled,
    validation: Labelled,
    *,
    key: PRNGKeyArray,
    static: Collection[str] = (),
    epochs: int = 10,
    optimizer: str | Algorithm = "woa",
    population: int = 8,
    generations: int = 5,
    prunes: bool = True,
    schedule: str | None = None,
    precision: str = "float32",
    checkpoint: str | Path | None = None,
    progress: Progress | bool = SILENT,
) -> Tuning:
    """Search a classifier's hyperparameters by validation cross-entropy, and train the winner.

    >>> from flax import linen
    >>> from jaxmed.search import Log
    >>> x = np.random.default_rng(0).normal(size=(96, 4))
    >>> sets = (x[:64], x[:64, 0] > 0), (x[64:], x[64:, 0] > 0)
    >>> space = {"features": 2, "learning_rate": Log(1e-3, 1)}
    >>> tuning = tune(linen.Dense, space, *sets, generations=1, key=jax.random.key(0))
    >>> list(tuning.best), len(tuning.trials), tuning.loss < 0.3
    (['learning_rate'], 8, True)

    Args:
        module: An NNX or linen class, or a function that returns an instance. It is built from the
            space's values, and maps a batch of inputs to logits.
        space: A dimension or a constant for each name. ``learning_rate``, ``momentum``, ``l2``,
            ``optimizer`` and ``batch_size`` are the trainer's, and the rest are the module's.
        training: Inputs, which reach the module as float32, and labels from 0.
        validation: Inputs and labels on which each candidate's loss is measured.
        key: Decides the search, the first weights and the order of the examples.
        static: The dimensions that change shapes or steer Python code. Each of their values is
            compiled once. Other numbers are traced, and other choices are static anyway.
        epochs: How long each candidate trains, and then the winner.
        optimizer: What proposes the candidates, from ``jaxmed.optim.OPTIMIZERS``.
        population: The number of candidates in a generation.
        generations: The number of generations.
        prunes: Whether hopeless candidates stop early.
        schedule: ``"threaded"`` or ``"vmapped"``. By default, the faster one on this device.
        precision: ``"mixed"`` gives the module bfloat16 inputs and parameters in training.
        checkpoint: A folder in which an interrupted search is kept, for the same call to carry on.
        progress: Whether to show progress, or a ``Progress`` to report it to.
    """
    progress = as_progress(progress)
    search = Search(optimizer, population, generations, prunes=prunes)
    search.check()
    if not isinstance(key, jax.Array):
        raise JaxmedError(f"key must come from jax.random.key, not be {key!r}")
    check_whole("epochs", epochs, 1, 1_000_000)
    sets = _examples("training", training), _examples("validation", validation)
    own = ModuleSpace(module, space, [static] if isinstance(static, str) else static)
    shape, classes = sets[0].inputs.shape[2:], 1 + max(int(one.labels.max()) for one in sets)
    if shape != sets[1].inputs.shape[2:]:
        raise JaxmedError("the training and the validation inputs differ in shape")
    code = own.dry_run(shape, classes)
    training_key, search_key = jax.random.split(key)
    with ExitStack() as stack:
        folder, job = None, {}
        if checkpoint is not None:
            folder = journal_folder(Path(checkpoint).expanduser(), "tuning")
            hosts.from_lead(lambda: stack.enter_context(locked(folder.parent)))
            data = " ".join(digest(one.inputs, one.labels) for one in sets)
            job = {"module": code, "data": data, "epochs": epochs, "jax": jax.__version__}
            job |= {name: stable_repr(one) for name, one in space.items()}
            job |= {"search": search.describe(), "key": jax.random.key_data(key).tolist()}
            job |= {"static": own.static, "schedule": schedule, "precision": precision}
        trainer = Trainer(
            Network(
                own.build, static=own.static, batch_norm=True, foreign=True, standardised=False
            ),
            *sets,
            classes,
            own.candidate({name: extremes(d)[-1] for name, d in own.searched.items()}),
            key=training_key,
            schedule=schedule,
            precision=precision,
            journal=stack.enter_context(open_journal(folder, job, "delete it to start again")),
        )
        stage, name = Stage(epochs), getattr(module, "__name__", "the module")
        given = own.searched, own.candidate, [trainer], stage, [stage], search, search_key
        winner, (outcome,), trials = search_and_fit(*given, progress, name)
    blank = own.build(shape, classes, **own.candidate(winner).network, rngs=nnx.Rngs(0))
    model = set_weights(blank, jax.device_put(outcome.weights))
    shown = [trial._replace(values=own.shown(trial.values)) for trial in trials]
    return Tuning(own.shown(winner), outcome.fitness, model.unwrap(), shown, model)


def _examples(name: str, labelled: Labelled) -> Examples:
    inputs, labels = np.asarray(labelled[0], np.float32), np.asarray(labelled[1])
    if inputs.ndim < 2 or labels.shape != inputs.shape[:1] or not len(labels):
        raise JaxmedError(
            f"{name} needs inputs with a label each, not {inputs.shape}, {labels.shape}"
        )
    if labels.dtype.kind not in "biu" or labels.min() < 0:
        raise JaxmedError(f"the {name} labels must be whole numbers from 0")
    if not np.isfinite(inputs).all():
        raise JaxmedError(f"the {name} inputs hold NaN or infinity")
    return Examples(inputs[:, None], labels.astype(np.int32), balanced=False)
