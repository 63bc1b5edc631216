"""A trained ensemble."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from jaxtyping import Float
from PIL.Image import Image

from jaxmed.data import Source, digest_images, list_images
from jaxmed.ensemble import soft_vote
from jaxmed.errors import JaxmedError
from jaxmed.pipeline.model import Model
from jaxmed.progress import SILENT, Progress

Images = str | os.PathLike[str] | Iterable[str | os.PathLike[str] | np.ndarray | Image]


@dataclass(frozen=True)
class Classifier:
    """What ``jaxmed.fit`` and ``jaxmed.load`` return.

    Its methods take a path, or a sequence of paths, arrays and Pillow images. A path is an image,
    a folder (its images at any depth, sorted) or a manifest.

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
        return self._vote(_sources(images), progress)

    def predict(self, images: Images, progress: Progress = SILENT) -> np.ndarray:
        """Return the name of each image's most probable class."""
        return np.array(self.classes)[self.predict_proba(images, progress).argmax(axis=-1)]

    def predict_rows(self, images: Images, progress: Progress = SILENT) -> list[dict[str, Any]]:
        """Return a row for each image: ``path``, ``predicted`` and ``p_<class>``."""
        sources = _sources(images)
        return [
            {"path": "" if isinstance(source, np.ndarray) else str(source)}
            | prediction_columns(self.classes, probabilities)
            for source, probabilities in zip(sources, self._vote(sources, progress), strict=True)
        ]

    def _vote(self, sources: Sequence[Source], progress: Progress) -> np.ndarray:
        if not sources:
            return np.empty((0, len(self.classes)), np.float32)
        digest_images(sources, progress)  # Names every unreadable file before the long part.
        votes = []
        for name, model in self.members.items():
            with progress.stage(f"{name}: predicting", len(sources)) as advance:
                votes.append(model.probabilities(model.encoder.encode(sources, advance=advance)))
        return np.asarray(soft_vote(np.stack(votes)))


def prediction_columns(classes: Sequence[str], probabilities: np.ndarray) -> dict[str, Any]:
    columns = {f"p_{name}": p for name, p in zip(classes, probabilities, strict=True)}
    return {"predicted": classes[int(probabilities.argmax())], **columns}


def _sources(images: Any) -> list[Source]:
    if isinstance(images, str | os.PathLike | Image):
        images = [images]
    shape: Any = getattr(images, "shape", ())
    if len(shape) == 2 or (len(shape) == 3 and shape[-1] <= 4):
        raise JaxmedError(f"shape {shape} is one image, not several: pass [image]")
    sources: list[Source] = []
    for image in images:
        if isinstance(image, str | os.PathLike):
            sources += list_images(os.fspath(image))
        else:
            sources.append(image if isinstance(image, Image) else np.asarray(image))
    return sources
