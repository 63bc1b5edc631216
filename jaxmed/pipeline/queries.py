"""What a saved model is asked about, and the rows that answer it: one for each input, in order."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from PIL.Image import Image

from jaxmed.data import Listing, NoImage, Omission, Options, list_images
from jaxmed.errors import JaxmedError
from jaxmed.targets import Answers, Target

Images = str | os.PathLike[str] | Iterable[str | os.PathLike[str] | np.ndarray | Image]


class Query(NamedTuple):
    """The rows of a prediction.

    Attributes:
        names: Each row's path, or its position if it was given in memory.
        has_image: A file that is asked for by name keeps its row though it holds no image, as a
            dose report does not. Otherwise the rows after it would answer the wrong inputs.
        found: The rows that have an image.
    """

    names: list[str]
    has_image: np.ndarray
    found: Listing

    @classmethod
    def of(cls, images: Any, options: Options | None = None) -> "Query":
        if isinstance(images, str | os.PathLike | Image):
            images = [images]
        shape: Any = getattr(images, "shape", ())
        if len(shape) == 2 or (len(shape) == 3 and shape[-1] <= 4):
            raise JaxmedError(f"shape {shape} is one image, not several: pass [image]")
        listed = list_images(*images, options=options or Options(split_by_image=True))
        rows = listed.records
        names = [r.name if isinstance(r.path, np.ndarray | Image) else str(r.path) for r in rows]
        empty = [Omission(r.name, r.path.reason) for r in rows if isinstance(r.path, NoImage)]
        has_image = np.array([not isinstance(row.path, NoImage) for row in rows], bool)
        records = [row for row, is_kept in zip(rows, has_image, strict=True) if is_kept]
        return cls(
            names, has_image, replace(listed, records=records, skipped=listed.skipped + empty)
        )

    @property
    def without_image(self) -> list[str]:
        return [self.names[row] for row in np.flatnonzero(~self.has_image)]

    def outputs(self, answers: Answers) -> np.ndarray:
        """Return the outputs of each row, which are NaN if it has no image."""
        known = answers.outputs
        rows = np.full((len(self.names), known.shape[1]), np.nan, known.dtype)
        rows[self.has_image] = known
        return rows

    def fill(self, target: Target, answers: Answers, names: Any = None) -> list[dict[str, Any]]:
        """Return each row's path and answer, whose cells are None if it has no image."""
        blank = dict.fromkeys(target.columns(answers, target.outputs if names is None else names))
        cells = iter(target.table(answers, names))
        return [
            {"path": name} | (next(cells) if has_image else blank)
            for name, has_image in zip(self.names, self.has_image, strict=True)
        ]
