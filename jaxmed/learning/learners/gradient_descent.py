"""A network whose hyperparameters are searched for, and whose winner is then trained in full."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from jaxmed import hardware
from jaxmed.data import Split
from jaxmed.learning.architecture import Architecture
from jaxmed.learning.learners.base import Context, Fitted, Fold, Learner
from jaxmed.learning.learners.workload import Workload
from jaxmed.learning.needs import Needs
from jaxmed.models import NETWORKS, Network, Trunk, Weights, set_weights
from jaxmed.targets import Target
from jaxmed.training import Candidate, Outcome, Preparation, Trainer

if TYPE_CHECKING:
    from jaxmed.learning.member import Member


class GradientDescent(Learner):
    """A fold's parameters are its ``network``'s weights, and its inputs' ``mean`` and ``scale``."""

    def fit(
        self,
        member: "Member",
        folds: Sequence[Fold],
        target: Target,
        key: PRNGKeyArray,
        context: Context,
    ) -> Fitted:
        from jaxmed.search import Trial
        from jaxmed.search.networks import mean_outcome, search_and_fit

        training_key, search_key = jax.random.split(key)
        trainers = make_trainers(
            member.network, member.largest(), folds, target, training_key, context
        )
        plan = member.space, member.candidate, trainers, member.search_stage(), member.stages
        chosen, outcomes, trials = search_and_fit(
            *plan, member.search, search_key, context.progress, member.name
        )
        final, among = mean_outcome(outcomes), f", best of {len(trials)} candidates" * bool(trials)
        context.progress.note(f"{member.name}: validation loss {final.fitness:.3f}{among}")
        epochs = sum(stage.epochs for stage in member.stages)
        only = Trial(0, dict(member.fixed), final.fitness, final.status, final.seconds, epochs)
        return Fitted(
            [
                {
                    "network": one.weights,
                    "mean": own.preparation.mean,
                    "scale": own.preparation.scale,
                }
                for own, one in zip(trainers, outcomes, strict=True)
            ],
            chosen,
            trials or [only],
            {"histories": [history(one, target.objective.metric) for one in outcomes]},
        )

    def logits(
        self, architecture: Architecture, target: Target, parameters: Any, inputs: Array
    ) -> Float[Array, "batch output"]:
        network = self.module(architecture, target, parameters, inputs.shape[1:])
        return network(Preparation(parameters["mean"], parameters["scale"])(inputs))

    def module(
        self, architecture: Architecture, target: Target, parameters: Any, shape: tuple[int, ...]
    ) -> Any:
        """Build one fold's network as an ordinary Flax module, at its true size."""
        build, settings = _network(architecture.network).module, Candidate.of(architecture.fixed)
        blank = build(shape, len(target.outputs), **settings.network, rngs=nnx.Rngs(0))
        return set_weights(blank, parameters["network"])

    def check(self, member: "Member") -> None:
        from jaxmed.learning.learners.checks import check_network

        check_network(member)

    def divide(self, architecture: Architecture, trunk: Trunk) -> tuple[Trunk | None, Weights]:
        return _network(architecture.network).divide(trunk)

    def needs(
        self,
        member: "Member",
        shape: tuple[int, ...],
        target: Target,
        splits: Sequence[Split],
        context: Context,
    ) -> Needs:
        from jaxmed.search import decode

        load = Workload(member, shape, target, splits, context)
        middling = member.candidate(decode(member.space, [0] * len(member.space)))
        candidates = member.search.population * member.search.generations if member.space else 0
        network = _network(member.network)
        return Needs(
            operations=candidates * load.operations(network, middling, member.search_stage())
            + sum(load.operations(network, middling, stage) for stage in member.stages),
            programs=2 * len(member.stages) + math.sqrt(candidates) + 2 * len(splits),
            memory=load.memory(network, member.largest(), is_searched=bool(member.space)),
        )

    def marks_maps(self, shape: tuple[int, ...]) -> bool:
        return len(shape) > 1


def make_trainers(
    network: str | None,
    largest: Candidate,
    folds: Sequence[Fold],
    target: Target,
    key: PRNGKeyArray,
    context: Context,
) -> list[Trainer]:
    """Return a trainer for each fold. They share the device's memory."""
    own = _network(network)
    return [
        Trainer(
            own,
            fold.training,
            fold.validation,
            len(target.outputs),
            largest,
            key=key,
            objective=None if own.reconstructs else target.objective,
            inherited=context.inherited,
            augmentation=fold.augmentation,
            schedule=context.schedule,
            precision=context.precision,
            journal=context.journal.under(number, network),
            resident_bytes=hardware.example_bytes() // len(folds),
        )
        for number, fold in enumerate(folds)
    ]


def history(outcome: Outcome, metric: str) -> Mapping[str, list[float | None]]:
    """Return a training's epochs by column, as JSON can hold them."""
    columns = zip(outcome.history[0]._fields, zip(*outcome.history, strict=True), strict=True)
    return {
        name.replace("metric", metric): [value if np.isfinite(value) else None for value in column]
        for name, column in columns
    }


def _network(name: str | None) -> Network:
    return NETWORKS[str(name)]
