"""A recipe's members with their pretrained weights, ready to be fitted to any split."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from jaxtyping import Float, PRNGKeyArray

from jaxmed.data import Dataset, Split
from jaxmed.errors import JaxmedError
from jaxmed.introspection import outside_code
from jaxmed.learning.architecture import Architecture
from jaxmed.learning.inputs import PLAIN, Input, Views, build_input
from jaxmed.learning.learners import Context, Fold, find_learner
from jaxmed.learning.member import Member
from jaxmed.learning.model import Model, batches
from jaxmed.models import DownloadError, Weights, load_trunk
from jaxmed.progress import SILENT, Progress
from jaxmed.storage.digests import digest
from jaxmed.targets import Target
from jaxmed.training import Examples


@dataclass(frozen=True)
class UntrainedModel:
    """A member whose trunk has been divided between its input and its learner.

    Attributes:
        inherited: The weights that the learner starts from.
    """

    member: Member
    input: Input
    inherited: Weights

    @classmethod
    def of(cls, member: Member, weights: str | Path | None = None) -> Self:
        """Load the member's trunk from Hugging Face, or from the folder ``weights``."""
        frozen, inherited = None, Weights()
        if member.trunk:
            trunk = load_trunk(member.trunk, weights)
            frozen, inherited = find_learner(member).divide(member, trunk)
        return cls(member, build_input(_architecture(member), frozen), inherited)

    @property
    def views(self) -> Views:
        """The views of a training case."""
        augmented = self.input.has_views and self.member.views
        return Views(self.member.views, self.member.augmentation) if augmented else PLAIN

    @property
    def test_views(self) -> Views:
        """The views of a case that is validated, tested or predicted."""
        return self.views if self.member.tests_on_views else PLAIN

    @property
    def identity(self) -> dict[str, Any]:
        """All that its training depends on but the data, so that only the same job resumes it."""
        member = self.member
        return member.describe() | {
            "search": member.search.describe(),
            "learner": outside_code(type(find_learner(member))),
            "order of dimensions and steps": [*member.space, *member.preprocessing],
            "input and weights": digest(self.input.identity, *self.inherited.values()),
        }

    def fold(
        self, dataset: Dataset, split: Split, target: Target, progress: Progress = SILENT
    ) -> Fold:
        """Read a split's training and validation cases. Its test cases are not touched."""
        truth = target.encode(dataset)

        def examples(part: str, rows: np.ndarray, views: Views) -> Examples:
            stage = f"{self.member.name}: encoding {part} images"
            inputs = self.input.read(dataset.cases(rows), views, progress, stage)
            return Examples(self.member.pick(inputs), truth[rows], target.balanced)

        return Fold(
            examples("training", split.train, self.views),
            examples("validation", split.validation, self.test_views),
            split.groups[split.train],
            dataset.labels[split.train],
            self.member.augmentation if self.input.is_image else None,
        )

    def fit(
        self,
        dataset: Dataset,
        splits: Sequence[Split],
        target: Target,
        key: PRNGKeyArray,
        context: Context,
    ) -> tuple[Model, Float[np.ndarray, "case output"]]:
        """Fit on these inner folds. Beside the model come its outputs for the validation cases.

        Each of those is from the fold that did not train on the case. Other cases have NaN.
        """
        member, context = self.member, replace(context, inherited=self.inherited)
        folds = [self.fold(dataset, split, target, context.progress) for split in splits]
        fitted = find_learner(member).fit(member, folds, target, key, context)
        if len(fitted.parameters) != len(folds):
            raise JaxmedError(
                f"{member.name}: its learner must return parameters for each of {len(folds)} folds,"
                f" not {len(fitted.parameters)}"
            )
        settled = {"fixed": {**member.fixed, **fitted.chosen}, "views": self.test_views.augmented}
        shape = tuple(folds[0].training.inputs.shape[2:])
        model = Model(_architecture(member, **settled), target, self.input, shape, fitted)
        held_out = np.full((len(dataset), len(target.outputs)), np.nan, np.float32)
        for number, (split, fold) in enumerate(zip(splits, folds, strict=True)):
            inputs: Any = fold.validation.inputs
            outputs = [model.predict(batch, number) for batch in batches(inputs)]
            held_out[split.validation] = np.vstack(outputs)
        return model, held_out


def load_members(
    members: Iterable[Member], weights: str | Path | None, progress: Progress
) -> list[UntrainedModel]:
    """Load each member, but leave out a baseline whose weights cannot be downloaded.

    Members that read the middle layers of the same trunk share one input.
    """
    models, shared = [], dict[str, Input]()
    for member in members:
        own_input = member.input and (member.input, member.fixed)
        key = repr((own_input, member.trunk, member.image_size, member.preprocessing))
        if member.reading and key in shared:
            models.append(UntrainedModel(member, shared[key], {}))
            continue
        try:
            models.append(model := UntrainedModel.of(member, weights))
        except DownloadError as error:
            if not member.baseline:
                raise
            progress.note(f"Skipping a baseline: {error}.")
        else:
            shared |= {key: model.input} if member.reading else {}
    return models


def _architecture(member: Member, **changes: Any) -> Architecture:
    """Leave the search behind, which may hold a user's own classes that cannot be pickled."""
    own = {one.name: getattr(member, one.name) for one in fields(Architecture)}
    return Architecture(**own | changes)
