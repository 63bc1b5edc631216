"""A trained ensemble."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxmed import hardware
from jaxmed.data import Listing, Source, check_readable, describe_skipped, list_images
from jaxmed.data.images import Scaled
from jaxmed.data.record import Stored
from jaxmed.data.transforms.scale import Scale
from jaxmed.data.transforms.scaling import check_units
from jaxmed.errors import JaxmedError, lookup
from jaxmed.learning.model import Model, classify
from jaxmed.progress import SILENT, Progress
from jaxmed.targets.classes.answers import Answers
from jaxmed.targets.classes.rules import Combiner, Rule


@dataclass(frozen=True)
class Ensemble:
    """Trained members, and the rules that turn their votes into an answer.

    Attributes:
        classes: The class names, in the order of the probabilities.
        members: Each trained model, by name.
        rule: From the members' votes to probabilities and calls.
        alone: The same for each member and baseline by itself.
        labels: The classes as the numbers or booleans that they were given as, if they were.
        metrics: How it did on its test set, as in ``metrics.json``.
        scale: How the values of images of more than 8 bits become greys.
    """

    classes: tuple[str, ...]
    members: Mapping[str, Model] = field(repr=False)
    rule: Rule = field(repr=False)
    alone: Mapping[str, Rule] = field(repr=False)
    labels: Sequence[Any] | None = field(repr=False, default=None)
    metrics: Mapping[str, Any] = field(repr=False, default_factory=dict)
    scale: Scale = field(repr=False, default=Scale())

    @classmethod
    def restore(
        cls, description: Mapping[str, Any], members: Mapping[str, Model], metrics: Any
    ) -> "Ensemble":
        """Join saved members to what ``describe`` wrote in ``run.json``."""
        rule = Rule.read(description)
        plain = Rule(Combiner([1.0]), rule.operating_point)  # For format 1, which has no `alone`.
        alone = dict.fromkeys(members, rule if len(members) == 1 else plain)
        alone |= {name: Rule.read(own) for name, own in description.get("alone", {}).items()}
        classes, labels = tuple(description["classes"]), description.get("labels")
        scale = Scale(**description.get("scale", {}))
        return cls(classes, members, rule, alone, labels, metrics, scale)

    def describe(self) -> dict[str, Any]:
        """Return all but the members and the metrics, as plain values for ``run.json``."""
        alone = {name: asdict(self.alone[name]) for name in self.members}
        inputs = {"classes": self.classes, "labels": self.labels, "scale": asdict(self.scale)}
        return inputs | asdict(self.rule) | {"alone": alone}

    @property
    def combiner(self) -> Combiner:
        return self.rule.combiner

    def answer(self, found: Listing, progress: Progress, warn: Callable[[str], None]) -> Answers:
        """Classify each record, and ``warn`` of those that the model's scale does not suit."""
        facts = check_readable(found, progress)  # Names every unreadable file before the long part.
        for warning, names in check_units(self.scale, found.records, facts).items():
            warn(f"{warning}: {names}")
        for line in describe_skipped(found.skipped):
            progress.note(line)
        if not (sources := [record.path for record in found.records]):
            return self.rule(np.empty((len(self.members), 0, len(self.classes)), np.float32))
        return self.rule(np.stack([*self.votes(sources, progress).values()]))

    def votes(
        self, sources: Sequence[Source], progress: Progress = SILENT
    ) -> dict[str, Float[np.ndarray, "image class"]]:
        """Return each member's own probabilities."""
        sources = [Scaled(source, self.scale) for source in sources]
        few = len(sources) < hardware.cores()

        def encode(name: str, model: Model) -> Iterator[np.ndarray]:
            with (SILENT if few else progress).stage(
                f"{name}: predicting", len(sources)
            ) as advance:
                yield from model.encoder.encode(sources, model.views, advance)

        return classify(self.members, encode, at_once=few)

    def explain(self, image: Any, label: str) -> dict[str, Float[np.ndarray, "height width"]]:
        """Return Grad-CAM for a class, from 0 to 1: the ``ensemble``'s, and each member's.

        The maps are coarse, and span the whole of one image.
        """
        position = lookup({name: i for i, name in enumerate(self.classes)}, label, "class")
        source = Scaled(_one_source(image), self.scale)
        maps = {
            name: model.encoder.unpad(model.explain(source, position), source)
            for name, model in self.members.items()
        }
        mean = np.average([*maps.values()], axis=0, weights=self.combiner.weights)
        return {"ensemble": mean / (mean.max() or 1), **maps}


def _one_source(image: Any) -> Source:
    if isinstance(image, Stored):
        return image
    if len(records := list_images(image).records) != 1:
        raise JaxmedError(f"explain takes one image, and {image} holds {len(records)}")
    return records[0].path
