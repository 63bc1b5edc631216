"""A recipe's members with their pretrained weights, ready to encode a data set."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxmed.data import Dataset
from jaxmed.learning.inputs.encoder import PLAIN, Encoder, Views
from jaxmed.models import NETWORKS, DownloadError, Weights, load_trunk
from jaxmed.progress import Progress
from jaxmed.recipes import Member
from jaxmed.storage.cache import CachedRows


class Loaded(NamedTuple):
    """A member whose trunk is divided into an encoder and weights that its network starts from."""

    member: Member
    encoder: Encoder
    inherited: Weights

    @classmethod
    def of(cls, member: Member, weights: str | Path | None = None) -> "Loaded":
        trunk, inherited = None, Weights()
        if member.trunk:
            trunk, inherited = NETWORKS[member.network].divide(load_trunk(member.trunk, weights))
        deep = member.reading is not None
        return cls(member, Encoder(trunk, member.image_size, member.preprocessing, deep), inherited)

    @property
    def views(self) -> Views:
        augmented = self.encoder.trunk is not None and self.member.views
        return Views(self.member.views, self.member.augmentation) if augmented else PLAIN

    @property
    def test_views(self) -> Views:
        return self.views if self.member.tests_on_views else PLAIN


def load_members(
    members: Sequence[Member], weights: str | Path | None, progress: Progress
) -> list[Loaded | None]:
    """Load each member. A baseline whose weights cannot be downloaded gives None.

    Members that read the middle layers of the same trunk share its encoder.
    """
    loaded: list[Loaded | None] = []
    encoders: dict[str, Encoder] = {}
    for member in members:
        key = repr((member.trunk, member.image_size, member.preprocessing))
        if member.reading and key in encoders:
            loaded.append(Loaded(member, encoders[key], {}))
            continue
        try:
            loaded.append(one := Loaded.of(member, weights))
        except DownloadError as error:
            if not member.baseline:
                raise
            progress.note(f"Skipping a baseline: {error}.")
            loaded.append(None)
        else:
            encoders |= {key: one.encoder} if member.reading else {}
    return loaded


def encode_rows(
    encoder: Encoder,
    dataset: Dataset,
    rows: np.ndarray,
    views: Views,
    progress: Progress,
    stage: str,
) -> CachedRows:
    paths = [dataset.records[row].path for row in rows]
    return encoder.cached(paths, [dataset.digests[row] for row in rows], views, progress, stage)
