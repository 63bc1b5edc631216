"""A fitted ensemble."""

from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxmed import hardware
from jaxmed.data import Case, Listing, Source, check_readable, describe_skipped, list_images
from jaxmed.data.images import Scaled
from jaxmed.data.record import Stored
from jaxmed.data.transforms.scale import Scale
from jaxmed.data.transforms.scaling import check_units
from jaxmed.errors import JaxmedError, lookup
from jaxmed.learning.inputs.base import Heat, stack
from jaxmed.learning.model import Model, heat_maps, vote
from jaxmed.progress import SILENT, Progress
from jaxmed.targets import Answers, Combiner, Predictions, Rule, Target


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Fitted members, and the rules that turn their votes into an answer.

    ``ensemble(ensemble.load(images))`` is the whole model. The call is one pure function from
    pixels to calibrated outputs, which JAX can compile or export. ``answer`` gives the same numbers
    for any number of images, a few at a time.

    Attributes:
        members: Each fitted model, by name.
        rule: From the members' votes to answers.
        alone: The same for each member and baseline by itself.
        scale: How the values of images of more than 8 bits become greys.
        metrics: How it did on its test set, as in ``metrics.json``.
    """

    target: Target
    members: Mapping[str, Model] = field(repr=False)
    rule: Rule = field(repr=False)
    alone: Mapping[str, Rule] = field(repr=False)
    scale: Scale = field(repr=False, default=Scale())
    metrics: Mapping[str, Any] = field(repr=False, default_factory=dict)

    def __call__(self, loaded: Mapping[str, Any]) -> Float[Array, "case output"]:
        return self.combiner(jnp.stack([one(loaded[name]) for name, one in self.members.items()]))

    @property
    def combiner(self) -> Combiner:
        return self.rule.combiner

    def load(self, sources: Sequence[Source]) -> dict[str, Any]:
        """Decode and resize a batch of images for each member."""
        cases = [*map(self._case, sources)]
        return {name: stack([*map(one.input.load, cases)]) for name, one in self.members.items()}

    def answer(self, found: Listing, progress: Progress, warn: Callable[[str], None]) -> Answers:
        """Answer for each record, and ``warn`` of those that the model's scale does not suit."""
        facts = check_readable(found, progress)  # Names every unreadable file before the long part.
        for warning, names in check_units(self.scale, found.records, facts).items():
            warn(f"{warning}: {names}")
        for line in describe_skipped(found.skipped):
            progress.note(line)
        if not (sources := [record.path for record in found.records]):
            return self.rule(np.empty((len(self.members), 0, len(self.target.outputs)), np.float32))
        return self.rule(np.stack([*self.votes(sources, progress).values()]))

    def votes(
        self, sources: Sequence[Source], progress: Progress = SILENT
    ) -> dict[str, Float[np.ndarray, "case output"]]:
        """Return each member's own outputs."""
        cases, few = [*map(self._case, sources)], len(sources) < hardware.cores()

        def encode(name: str, model: Model) -> Iterator[np.ndarray]:
            with (SILENT if few else progress).stage(f"{name}: predicting", len(cases)) as advance:
                yield from model.input.encode(cases, model.views, advance)

        return vote(self.members, encode, at_once=few)

    def predictions(self, rows: np.ndarray, votes: Mapping[str, np.ndarray]) -> Predictions:
        """Apply the rules to the votes of the members, and of any baselines, on some rows."""
        alone = OrderedDict((name, self.alone[name](own[None])) for name, own in votes.items())
        members = OrderedDict((name, alone.pop(name)) for name in self.members)
        together = self.rule(np.stack([votes[name] for name in self.members]))
        return Predictions(rows, together, members, baselines=alone)

    def explain(self, image: Any, output: str) -> dict[str, Heat]:
        """Return Grad-CAM for an output, from 0 to 1: the ``ensemble``'s, and each member's.

        The maps are coarse, and span the whole of one image. A member that has none is left out.
        """
        position = lookup({name: i for i, name in enumerate(self.target.outputs)}, output, "class")
        if not (maps := heat_maps(self.members, self._case(_one_source(image)), position)):
            return {}
        weights = dict(zip(self.members, self.combiner.weights, strict=True))
        total = np.tensordot([weights[name] for name in maps], [*maps.values()], axes=1)
        return {"ensemble": total / (total.max() or 1), **maps}

    def _case(self, source: Source) -> Case:
        return Case((Scaled(source, self.scale),))


def _one_source(image: Any) -> Source:
    if isinstance(image, Stored):
        return image
    if len(records := list_images(image).records) != 1:
        raise JaxmedError(f"explain takes one image, and {image} holds {len(records)}")
    return records[0].path
