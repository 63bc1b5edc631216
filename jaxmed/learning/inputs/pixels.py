"""An image's own pixels, resized and preprocessed, and the cache that keeps them."""

import contextlib
import functools
import itertools
import json
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import PIL
from jaxtyping import Array

from jaxmed import hardware
from jaxmed.data import Case, read_image
from jaxmed.data.transforms.preprocessing import pad_to_square, preprocess
from jaxmed.learning.architecture import Architecture
from jaxmed.learning.inputs.base import PLAIN, Heat, Input, Views, as_records, stack
from jaxmed.learning.needs import Needs
from jaxmed.models import Trunk
from jaxmed.progress import SILENT, Advance, Progress, ignore
from jaxmed.storage import cache
from jaxmed.storage.digests import digest

REVISION = 1  # Raise it when the same image and settings would give other numbers.

# An accelerator takes so many images at a time, or fewer if they would hold more pixels than this.
BATCH_IMAGES, BATCH_PIXELS = 64, 64 * 224**2

Compile = Callable[[Callable[..., Any]], Callable[..., Any]]


class Resized(NamedTuple):
    """An image as bytes of [side, side, 3], or a batch of them.

    Attributes:
        checksum: Their CRC-32, which seeds the augmented views. A view thus depends on the pixels
            and nothing else, so a cached one serves every seed and every split.
    """

    pixels: Any
    checksum: Any


class ImagePixels(Input):
    """Bytes, or after any preprocessing float16 from 0 to 1. There is only the plain view."""

    is_image = True

    def __init__(self, architecture: Architecture, trunk: Trunk | None = None) -> None:
        super().__init__(architecture, trunk)
        self._side, self._steps = architecture.image_size, architecture.preprocessing
        self._precision = jax.default_matmul_precision.value
        # A core is fastest on one image. An accelerator gets one batch while the next is sent.
        self._workers = hardware.cores() if hardware.on_cpu() else 2
        self._devices = 1 if hardware.on_cpu() else jax.local_device_count()

    def load(self, case: Case) -> Resized:
        (source,), pads = case.images, "pad_to_square" in self._steps
        image: Any = read_image(source, self._side, stretch=not pads)
        pixels: Any = np.asarray(pad_to_square(image)) if pads else image
        return Resized(pixels, np.uint32(zlib.crc32(pixels)))

    def __call__(self, loaded: Resized, views: Views = PLAIN) -> Any:
        each = self._views(loaded, views, lambda function: function)
        return jax.tree.map(lambda *leaves: jnp.stack(leaves, axis=1), *each)

    @functools.cached_property
    def identity(self) -> str:
        return digest(super().identity, repr((REVISION, PIL.__version__, self._side, self._steps)))

    def encode(
        self, cases: Sequence[Case], views: Views = PLAIN, advance: Advance = ignore
    ) -> Iterator[np.ndarray]:
        """The cores decode a few batches ahead of the device."""
        size, workers = self._batch_size, self._workers
        self._warm_up()
        images = hardware.thread_map(self.load, cases, ahead=2 * size * workers)
        batches = iter(lambda: [*itertools.islice(images, size)], [])
        encode_batch = functools.partial(self._encode_batch, views)
        for rows in hardware.thread_map(encode_batch, batches, workers, 2 * workers):
            advance(len(rows))
            yield from rows

    def read(
        self,
        cases: Sequence[Case],
        views: Views = PLAIN,
        progress: Progress = SILENT,
        stage: str = "Encoding",
    ) -> Any:
        """Encode the cases that the cache lacks, and return all of them from it.

        Cases without a digest cannot be told apart there, and are held in memory.
        """
        if not all(case.digest for case in cases):
            return super().read(cases, views, progress, stage)
        with contextlib.ExitStack() as open_stage:

            def compute(missing: list[int]) -> Iterator[np.ndarray]:
                advance = open_stage.enter_context(progress.stage(stage, len(missing)))
                return self.encode([cases[position] for position in missing], views, advance)

            return cache.fetch(self._cache_key(views), [case.digest for case in cases], compute)

    def sample(self, case: Case | None = None) -> np.ndarray:
        return np.zeros((self._side, self._side, 3), np.float16 if self._steps else np.uint8)

    def needs(self, wanted: Mapping[Views, Sequence[Case]]) -> Needs:
        return Needs(disk=self._count_missing(wanted) * self.sample().nbytes)

    def align(self, heat: Heat, case: Case) -> Heat:
        """Stretch the map so that any padding falls outside it."""
        if "pad_to_square" not in self._steps:
            return heat
        side = len(heat)
        spans = read_image(case.images[0], side, stretch=False).shape[:2]
        return heat[np.ix_(*((side - n) // 2 + np.arange(side) * n // side for n in spans))]

    def _views(self, images: Resized, views: Views, compile: Compile) -> list[Any]:
        """Compute each view. ``encode`` compiles each step apart, and ``__call__`` none."""
        if not self._steps:
            return [images.pixels]
        return [compile(_preprocessing(json.dumps(self._steps)))(images.pixels)]

    def _encode_batch(self, views: Views, images: list[Resized]) -> np.ndarray:
        """Send the images once, as bytes. Their views are made on the device."""
        if self.is_image and not self._steps:
            return stack(images).pixels[:, None]
        pixels, checksums = stack(images + images[-1:] * (self._batch_size - len(images)))
        with jax.default_matmul_precision(self._precision):  # It does not pass to a new thread.
            batch = Resized(self._upload(pixels, jax.P("devices")), checksums)
            each = self._views(batch, views, compiled)
        return np.stack([*map(as_records, each)], axis=1)[: len(images)]

    def _upload(self, arrays: Any, axes: jax.sharding.PartitionSpec) -> Any:
        if self._devices == 1:
            return jax.device_put(arrays)
        return jax.device_put(arrays, jax.NamedSharding(hardware.mesh(self._devices), axes))

    @functools.cached_property
    def _batch_size(self) -> int:
        """Each accelerator's share of a batch is halved until it fits."""
        if hardware.on_cpu():
            return 1
        each = min(max(BATCH_PIXELS // self._side**2, 1), BATCH_IMAGES)
        free = hardware.free_bytes() / self._workers
        while each > 1 and self._bytes_needed(each, free) > free:
            each //= 2
        return each * self._devices

    def _warm_up(self) -> None:
        """Do now what the threads of ``encode`` would otherwise each do for themselves."""

    def _bytes_needed(self, images: int, free: float) -> int:
        return 0

    def _count_missing(self, wanted: Mapping[Views, Sequence[Case]]) -> int:
        """Count the views that the cache lacks."""
        return sum(
            cache.count_missing(self._cache_key(views), [case.digest for case in cases])
            * (1 + views.augmented)
            for views, cases in wanted.items()
        )

    def _cache_key(self, views: Views) -> str:
        """Another kind of device, or another precision, rounds the same numbers differently."""
        return repr((self.identity, views, hardware.device_kind(), self._precision))


@functools.cache
def compiled(step: Callable[..., Any]) -> Any:
    """Return a step's one program, which runs from a thread for each core."""
    return hardware.program(step, one_core=True)


@functools.cache
def _preprocessing(steps: str) -> Callable[[Array], Array]:
    def preprocessed(image: Array) -> Array:
        return preprocess(image.astype(np.float32) / 255, json.loads(steps)).astype(np.float16)

    return jax.vmap(preprocessed)
