"""A trained ensemble."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from jaxtyping import Float
from PIL.Image import Image

from jaxmed import hardware
from jaxmed.data import Listing, Source, check_readable, describe_skipped, list_images
from jaxmed.data.images import Scaled
from jaxmed.data.record import Stored
from jaxmed.data.scale import Scale
from jaxmed.data.scaling import check_units
from jaxmed.errors import JaxmedError, lookup
from jaxmed.pipeline.deciding import Combiner, OperatingPoint
from jaxmed.pipeline.model import Model, classify
from jaxmed.progress import SILENT, Progress

Images = Listing | str | os.PathLike[str] | Iterable[str | os.PathLike[str] | np.ndarray | Image]


@dataclass(frozen=True)
class Ensemble:
    """Trained members, and the rules that turn their votes into an answer.

    Attributes:
        classes: The class names, in the order of the probabilities.
        members: Each trained model, by name.
        operating_point: The thresholds for ``positive``, if that was given.
        metrics: How it did on its test set, as in ``metrics.json``.
        scale: How the values of images of more than 8 bits become greys.
    """

    classes: tuple[str, ...]
    members: Mapping[str, Model] = field(repr=False)
    combiner: Combiner = field(repr=False)
    operating_point: OperatingPoint | None = field(repr=False)
    metrics: Mapping[str, Any] = field(repr=False, default_factory=dict)
    scale: Scale = field(repr=False, default=Scale())

    def predict_proba(
        self, images: Images, progress: Progress = SILENT
    ) -> Float[np.ndarray, "image class"]:
        found = _listed(images)
        facts = check_readable(found, progress)  # Names every unreadable file before the long part.
        for line in describe_skipped(found.skipped) + check_units(self.scale, found.records, facts):
            progress.note(line)
        if not (sources := [record.path for record in found.records]):
            return np.empty((0, len(self.classes)), np.float32)
        return self.combiner(np.stack([*self.votes(sources, progress).values()]))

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


def _listed(images: Any) -> Listing:
    if isinstance(images, Listing):
        return images
    if isinstance(images, str | os.PathLike | Image):
        images = [images]
    shape: Any = getattr(images, "shape", ())
    if len(shape) == 2 or (len(shape) == 3 and shape[-1] <= 4):
        raise JaxmedError(f"shape {shape} is one image, not several: pass [image]")
    return list_images(*images)
