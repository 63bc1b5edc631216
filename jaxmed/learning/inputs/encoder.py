"""The frozen part of a model: images to trunk features, or to pixels where there is no trunk."""

import contextlib
import functools
import hashlib
import itertools
import json
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import PIL
from jaxtyping import Array, Float, UInt8, UInt32

from jaxmed import hardware
from jaxmed.data import Augmentation, Source, read_image
from jaxmed.data.transforms.preprocessing import Steps, pad_to_square, preprocess
from jaxmed.models import Trunk, grad_cam
from jaxmed.models.layers.frozen import freeze
from jaxmed.progress import SILENT, Advance, Progress, ignore
from jaxmed.storage import cache
from jaxmed.training import memory
from jaxmed.training.cost import Cost

REVISION = 1  # Raise it when the same image and settings would give other numbers.

# An accelerator takes so many images at a time, or fewer if they would hold more pixels than this.
BATCH_IMAGES, BATCH_PIXELS = 64, 64 * 224**2

Bytes = UInt8[np.ndarray, "batch height width 3"]
Pixels = Float[Array, "batch height width 3"]  # From 0 to 255.


class Views(NamedTuple):
    """How many augmented views of an image go through the trunk, after the plain one."""

    augmented: int = 0
    augmentation: Augmentation | None = None


PLAIN = Views()


class Encoder:
    """Turns each image into an array of [view, ...]. Without a trunk there is only the plain view.

    An augmented view depends on the image's pixels and nothing else, so a cached one serves every
    seed and every split. Feature maps and preprocessed pixels are large, and come as float16.

    A ``deep`` one reads the trunk's middle layers. Each view is then a record of its readings.
    """

    def __init__(
        self, trunk: Trunk | None, image_size: int, steps: Steps | None = None, deep: bool = False
    ) -> None:
        self.trunk, self.image_size, self._steps, self._deep = trunk, image_size, steps or {}, deep
        self._weights, structure = jax.tree.flatten(trunk)
        self._trunk_cam = functools.partial(_trunk_cam, structure, self._weights)
        self._preprocess = _preprocessing_program(json.dumps(self._steps))
        self._precision = jax.default_matmul_precision.value
        # A core is fastest on one image. An accelerator gets one batch while the next is sent.
        self._workers = hardware.cores() if hardware.on_cpu() else 2
        self._devices = 1 if hardware.on_cpu() else jax.local_device_count()

    def __reduce__(self) -> tuple[Any, ...]:
        return Encoder, (self.trunk, self.image_size, self._steps, self._deep)

    def plan(self) -> tuple[np.ndarray, Cost]:
        """Return one blank view, and what the trunk spends on it."""
        shape = (self.image_size, self.image_size, 3)
        if self.trunk is None:
            return np.zeros(shape, np.float16 if self._steps else np.uint8), Cost(0, 0)
        traced = self._trace(1)
        view = _packed(jax.tree.map(lambda out: np.zeros(out.shape, out.dtype), traced.out_info))[0]
        return view, Cost.of(traced.jaxpr.jaxpr)

    def bytes_needed(self, room: float, images: int = 1) -> int:
        """Return a bound on the trunk's memory if that is within ``room``, or else XLA's figure."""
        if self.trunk is None:
            return 0
        traced = self._trace(images)
        bound = 4 * Cost.of(traced.jaxpr.jaxpr).numbers
        return bound if bound <= room else memory.program_bytes(traced.lower())

    def count_missing(self, digests: Sequence[str], views: Views = PLAIN) -> int:
        return cache.count_missing(self._cache_key(views), digests)

    def cached(
        self,
        sources: Sequence[Source],
        digests: Sequence[str],
        views: Views = PLAIN,
        progress: Progress = SILENT,
        stage: str = "Encoding",
    ) -> cache.CachedRows:
        """Encode the images that the cache lacks, and return all of them from it."""
        with contextlib.ExitStack() as stack:

            def compute(missing: list[int]) -> Iterator[np.ndarray]:
                advance = stack.enter_context(progress.stage(stage, len(missing)))
                return self.encode([sources[position] for position in missing], views, advance)

            return cache.fetch(self._cache_key(views), digests, compute)

    def encode(
        self, sources: Sequence[Source], views: Views = PLAIN, advance: Advance = ignore
    ) -> Iterator[np.ndarray]:
        """Encode without the cache. The cores decode a few batches ahead of the trunk."""
        batch, workers = self._batch, self._workers
        images = hardware.thread_map(self._read, sources, ahead=2 * batch * workers)
        encode_batch = functools.partial(self._encode_batch, self.trunk and self._features, views)
        for rows in hardware.thread_map(
            encode_batch, _batched(images, batch), workers, 2 * workers
        ):
            advance(len(rows))
            yield from rows

    def trace_back(
        self, source: Source, reading: str | None, slope: np.ndarray, side: int
    ) -> Float[np.ndarray, "side side"]:
        """Return an image's Grad-CAM, given the evidence's ``slope`` along the trunk's features."""
        pixels = _as_pixels(self._preprocessed(self._read(source)[None]))
        return np.asarray(self._trunk_cam(reading, side, pixels, slope))

    def unpad(self, square: np.ndarray, source: Source) -> np.ndarray:
        """Stretch a map over the input so that it spans the image, without any padding."""
        if "pad_to_square" not in self._steps:
            return square
        side = len(square)
        spans = read_image(source, side, stretch=False).shape[:2]
        return square[
            np.ix_(*((side - span) // 2 + np.arange(side) * span // side for span in spans))
        ]

    def _encode_batch(self, features: Any, views: Views, images: list[np.ndarray]) -> np.ndarray:
        """Send the images once, as bytes. Their views are made on the device."""
        if self.trunk is None and not self._steps:
            return np.stack(images)[:, None]
        full = np.stack(images + images[-1:] * (self._batch - len(images)))
        with jax.default_matmul_precision(self._precision):  # It does not pass to a new thread.
            plain = self._preprocessed(self._upload(full, jax.P("devices")))
            if self.trunk is None:
                return np.asarray(plain)[: len(images), None]
            pixels = _as_pixels(plain)
            encoded = [features(pixels)]
            for view in range(views.augmented):
                keys = np.array([(zlib.crc32(image), view) for image in full], np.uint32)
                encoded.append(features(_augment(views.augmentation, pixels, keys)))
        return np.stack([*map(_packed, encoded)], axis=1)[: len(images)]

    def _upload(self, arrays: Any, axes: jax.sharding.PartitionSpec) -> Any:
        if self._devices == 1:
            return jax.device_put(arrays)
        return jax.device_put(arrays, jax.NamedSharding(hardware.mesh(self._devices), axes))

    @functools.cached_property
    def _batch(self) -> int:
        """The images in a batch. Each accelerator's share is halved until it fits."""
        if hardware.on_cpu():
            return 1
        each = min(max(BATCH_PIXELS // self.image_size**2, 1), BATCH_IMAGES)
        room = hardware.free_bytes() / self._workers
        while each > 1 and self.bytes_needed(room, each) > room:
            each //= 2
        return each * self._devices

    def _trace(self, batch: int) -> Any:
        """Trace the trunk for one device."""
        weights = [jax.ShapeDtypeStruct(w.shape, w.dtype) for w in self._features.args[0]]
        pixels = jax.ShapeDtypeStruct((batch, self.image_size, self.image_size, 3), np.float32)
        return self._features.func.trace(weights, pixels)

    def _preprocessed(self, images: Bytes) -> Any:
        return self._preprocess(images) if self._steps else images

    def _read(self, source: Source) -> np.ndarray:
        if "pad_to_square" not in self._steps:
            return read_image(source, self.image_size)
        image: Any = read_image(source, self.image_size, stretch=False)
        return np.asarray(pad_to_square(image))

    @functools.cached_property
    def _features(self) -> Any:
        weights, structure = jax.tree.flatten(self.trunk and freeze(self.trunk))
        weights = self._upload(weights, jax.P())
        return functools.partial(_trunk_program(structure, self._deep), weights)

    def _cache_key(self, views: Views) -> str:
        """Another kind of device, or another precision, rounds the same features differently."""
        return repr((self.identity, views, hardware.device_kind(), self._precision))

    @functools.cached_property
    def identity(self) -> str:
        """A digest of the weights and settings. A job resumes only with the same ones."""
        trunk = self.trunk and (self.trunk.name, self.trunk.mean, self.trunk.std, self._deep)
        settings = REVISION, PIL.__version__, trunk, self.image_size, self._steps
        digest = hashlib.sha256(repr(settings).encode())
        for array in self._weights:
            digest.update(np.asarray(array).tobytes())
        return digest.hexdigest()


def _batched(images: Iterator[np.ndarray], size: int) -> Iterable[list[np.ndarray]]:
    return iter(lambda: [*itertools.islice(images, size)], [])


@functools.partial(hardware.program, one_core=True)
def _as_pixels(images: Array) -> Pixels:
    """Take bytes, or preprocessed values from 0 to 1."""
    return images.astype(np.float32) * (1 if images.dtype == np.uint8 else 255)


@functools.cache
def _trunk_program(structure: Any, deep: bool) -> Any:
    """Take the weights as a list: flattening a module at each call would cost a millisecond."""

    def features(weights: list[Array], pixels: Pixels) -> Array | dict[str, Array]:
        trunk = jax.tree.unflatten(structure, weights)
        if deep:
            return trunk.read(pixels / 255)
        features = trunk(pixels / 255)
        return features if features.ndim == 2 else features.astype(np.float16)

    return hardware.program(features, one_core=True)


def _packed(features: Any) -> np.ndarray:
    if not isinstance(features, dict):
        return np.asarray(features)
    fields = [(name, array.dtype, array.shape[1:]) for name, array in features.items()]
    return np.array([*zip(*jax.device_get(features).values(), strict=True)], fields)


@functools.partial(hardware.program, one_core=True, static_argnums=(0, 2, 3))
def _trunk_cam(
    structure: Any,
    weights: list[Array],
    reading: str | None,
    side: int,
    pixels: Pixels,
    slope: Array,
) -> Float[Array, "side side"]:
    def evidence() -> Array:
        trunk = jax.tree.unflatten(structure, weights)
        return (
            slope * (trunk.read(pixels / 255)[reading] if reading else trunk(pixels / 255))
        ).sum()

    return grad_cam(evidence, side)[0]


@functools.cache
def _preprocessing_program(steps: str) -> Callable[..., Array]:
    def one(image: Array) -> Array:
        return preprocess(image.astype(np.float32) / 255, json.loads(steps)).astype(np.float16)

    return hardware.program(jax.vmap(one), one_core=True)


@functools.partial(hardware.program, one_core=True, static_argnums=0)
def _augment(augmentation: Augmentation, pixels: Pixels, keys: UInt32[Array, "batch 2"]) -> Pixels:
    return jax.vmap(augmentation)(pixels, jax.random.wrap_key_data(keys, impl="threefry2x32"))
