"""A network that starts from an autoencoder's encoder, of which a swarm picks the channels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import jax
from jaxtyping import PRNGKeyArray

from jaxmed.data import Split
from jaxmed.errors import JaxmedError
from jaxmed.learning.learners.base import Context, Fitted, Fold
from jaxmed.learning.learners.gradient_descent import GradientDescent, history, make_trainers
from jaxmed.learning.learners.workload import Workload
from jaxmed.learning.needs import Needs
from jaxmed.models import NETWORKS
from jaxmed.targets import Target
from jaxmed.training import Candidate, Stage

if TYPE_CHECKING:
    from jaxmed.learning.member import Member


class AfterAutoencoder(GradientDescent):
    """Trains the member's U-Net on the first fold, selects its channels, and then descends."""

    def fit(
        self,
        member: "Member",
        folds: Sequence[Fold],
        target: Target,
        key: PRNGKeyArray,
        context: Context,
    ) -> Fitted:
        from jaxmed.learning.learners.channels import select_channels

        (candidate, stage), fold, progress = _unet(member), folds[0], context.progress
        training_key, search_key = jax.random.split(jax.random.fold_in(key, 2))
        afresh = replace(context, inherited={})
        (trainer,) = make_trainers("unet", candidate, [fold], target, training_key, afresh)
        with progress.stage(f"{member.name}: training the autoencoder", stage.epochs) as advance:
            (unet,) = trainer.fit([candidate], [stage], advance)
        if unet.weights is None:
            raise JaxmedError(f"{member.name} diverged while training the autoencoder")
        encoder = {path: w for path, w in unet.weights.items() if path.startswith("encoder/")}

        selection = select_channels(encoder, trainer.preparation, fold, member.search, search_key)
        kept = {"features": len(selection.mask), "kept": tuple(selection.indices.tolist())}
        progress.note(
            f"{member.name}: keeping {selection.mask.sum()} of {kept['features']} channels"
        )

        member = replace(member, fixed={**member.fixed, **kept})
        fitted = super().fit(member, folds, target, key, replace(context, inherited=encoder))
        curves = {
            "autoencoder_history": history(unet, trainer.objective.metric),
            "selection_costs": selection.history.tolist(),
        }
        return replace(fitted, chosen={**kept, **fitted.chosen}, curves={**curves, **fitted.curves})

    def needs(
        self,
        member: "Member",
        shape: tuple[int, ...],
        target: Target,
        splits: Sequence[Split],
        context: Context,
    ) -> Needs:
        rest = super().needs(member, shape, target, splits, context)
        candidate, stage = _unet(member)
        load, unet = Workload(member, shape, target, splits, context), NETWORKS["unet"]
        return rest._replace(
            operations=rest.operations + load.operations(unet, candidate, stage),
            memory=max(rest.memory, load.memory(unet, candidate, is_searched=False)),
        )


def _unet(member: "Member") -> tuple[Candidate, Stage]:
    if member.autoencoder is None:
        raise JaxmedError(f"{member.name} needs an autoencoder for this learner")
    return Candidate.of(member.autoencoder.hyperparameters), member.autoencoder.stage
