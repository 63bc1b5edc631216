"""A trained ensemble."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from jaxtyping import Float
from PIL.Image import Image

from jaxmed.data import Listing, check_readable, describe_skipped, list_images
from jaxmed.ensemble import soft_vote
from jaxmed.errors import JaxmedError
from jaxmed.pipeline.model import Model
from jaxmed.progress import SILENT, Progress

Images = Listing | str | os.PathLike[str] | Iterable[str | os.PathLike[str] | np.ndarray | Image]


@dataclass(frozen=True)
class Classifier:
    """What ``jaxmed.fit`` and ``jaxmed.load`` return.

    Its methods take a path, or a sequence of paths, arrays and Pillow images. A path is an image,
    a folder (its images at any depth, sorted) or anything else that ``fit`` reads. A DICOM file of
    several frames gives a result for each.

    Attributes:
        classes: The class names, in the order of the probabilities.
        members: Each trained model, by name.
        metrics: How it did on its test set, as in ``metrics.json``.
    """

    classes: tuple[str, ...]
    members: Mapping[str, Model] = field(repr=False)
    metrics: Mapping[str, Any] = field(repr=False)

    def predict_proba(
        self, images: Images, progress: Progress = SILENT
    ) -> Float[np.ndarray, "image class"]:
        return self._vote(_listed(images), progress)

    def predict(self, images: Images, progress: Progress = SILENT) -> np.ndarray:
        """Return the name of each image's most probable class."""
        return np.array(self.classes)[self.predict_proba(images, progress).argmax(axis=-1)]

    def predict_rows(self, images: Images, progress: Progress = SILENT) -> list[dict[str, Any]]:
        """Return a row for each image: ``path``, ``predicted`` and ``p_<class>``."""
        found = _listed(images)
        return [
            {"path": name if isinstance(source, np.ndarray | Image) else str(source)}
            | prediction_columns(self.classes, probabilities)
            for probabilities, (source, name, *_) in zip(
                self._vote(found, progress), found.records, strict=True
            )
        ]

    def _vote(self, found: Listing, progress: Progress) -> np.ndarray:
        check_readable(found, progress)  # Names every unreadable file before the long part.
        for line in describe_skipped(found.skipped):
            progress.note(line)
        if not (sources := [record.path for record in found.records]):
            return np.empty((0, len(self.classes)), np.float32)
        votes = []
        for name, model in self.members.items():
            with progress.stage(f"{name}: predicting", len(sources)) as advance:
                votes.append(model.probabilities(model.encoder.encode(sources, advance=advance)))
        return np.asarray(soft_vote(np.stack(votes)))


def prediction_columns(classes: Sequence[str], probabilities: np.ndarray) -> dict[str, Any]:
    columns = {f"p_{name}": p for name, p in zip(classes, probabilities, strict=True)}
    return {"predicted": classes[int(probabilities.argmax())], **columns}


def _listed(images: Any) -> Listing:
    if isinstance(images, Listing):
        return images
    if isinstance(images, str | os.PathLike | Image):
        images = [images]
    shape: Any = getattr(images, "shape", ())
    if len(shape) == 2 or (len(shape) == 3 and shape[-1] <= 4):
        raise JaxmedError(f"shape {shape} is one image, not several: pass [image]")
    return list_images(*images)
