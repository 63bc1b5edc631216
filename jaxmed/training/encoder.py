"""The frozen part of a model: images to trunk features, or to pixels where there is no trunk."""

import contextlib
import functools
import hashlib
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import PIL
from jaxtyping import Array, Float, UInt32

from jaxmed import hardware
from jaxmed.data import Augmentation, Source, read_image
from jaxmed.models import Trunk
from jaxmed.progress import SILENT, Advance, Progress, ignore
from jaxmed.training import cache

REVISION = 1  # Raise it when the same image and settings would give other numbers.
ACCELERATOR_BATCH = 64

Pixels = Float[Array, "batch height width 3"]


class Views(NamedTuple):
    """How many augmented views of an image go through the trunk, after the plain one."""

    augmented: int = 0
    augmentation: Augmentation | None = None


PLAIN = Views()


class Encoder:
    """Turns each image into an array of [view, ...]. Without a trunk there is only the plain view.

    An augmented view depends on the image's pixels and nothing else, so a cached one serves every
    seed and every split.
    """

    def __init__(self, trunk: Trunk | None, image_size: int) -> None:
        self.trunk, self.image_size = trunk, image_size
        self._weights, structure = jax.tree.flatten(trunk)
        self._features = _trunk_program(structure)

    def cached(
        self,
        sources: Sequence[Source],
        digests: Sequence[str],
        views: Views = PLAIN,
        progress: Progress = SILENT,
        stage: str = "Encoding",
    ) -> cache.Rows:
        """Encode the images that the cache lacks, and return all of them from it."""
        with contextlib.ExitStack() as stack:

            def compute(missing: list[int]) -> Iterator[np.ndarray]:
                advance = stack.enter_context(progress.stage(stage, len(missing)))
                return self.encode([sources[position] for position in missing], views, advance)

            return cache.fetch(repr((self._identity, views)), digests, compute)

    def encode(
        self, sources: Sequence[Source], views: Views = PLAIN, advance: Advance = ignore
    ) -> Iterator[np.ndarray]:
        """Encode without the cache. On a CPU each core takes one image at a time."""
        batch = 1 if hardware.on_cpu() else ACCELERATOR_BATCH

        def encode_batch(start: int) -> np.ndarray:
            images = [
                read_image(source, self.image_size) for source in sources[start : start + batch]
            ]
            if self.trunk is None:
                return np.stack(images)[:, None]
            pixels = np.stack(images + images[-1:] * (batch - len(images)))
            shown: list[Any] = [pixels.astype(np.float32)]
            for view in range(views.augmented):
                keys = np.array([(zlib.crc32(image), view) for image in pixels], np.uint32)
                shown.append(_augment(views.augmentation, shown[0], keys))
            features = [self._features(self._weights, view) for view in shown]
            return np.stack(features, axis=1)[: len(images)]

        for rows in hardware.thread_map(encode_batch, range(0, len(sources), batch)):
            advance(len(rows))
            yield from rows

    @functools.cached_property
    def _identity(self) -> str:
        settings = (REVISION, PIL.__version__, jax.default_backend(), self.image_size)
        digest = hashlib.sha256(repr(settings).encode())
        for array in self._weights:
            digest.update(np.asarray(array).tobytes())
        return digest.hexdigest()


@functools.cache
def _trunk_program(structure: Any) -> Callable[..., Array]:
    """Take the weights as a list: flattening a module at each call would cost a millisecond."""

    def features(weights: list[Array], pixels: Pixels) -> Float[Array, "batch feature"]:
        return jax.tree.unflatten(structure, weights)(pixels / 255)

    return hardware.program(features, one_core=True)


@functools.partial(hardware.program, one_core=True, static_argnums=0)
def _augment(augmentation: Augmentation, pixels: Pixels, keys: UInt32[Array, "batch 2"]) -> Pixels:
    return jax.vmap(augmentation)(pixels, jax.random.wrap_key_data(keys, impl="threefry2x32"))
