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
from jaxmed.data.preprocessing import Steps, pad_to_square, preprocess
from jaxmed.models import Trunk, grad_cam
from jaxmed.models.frozen import freeze
from jaxmed.progress import SILENT, Advance, Progress, ignore
from jaxmed.training import cache, memory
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


class _Layout(NamedTuple):
    """A ``batch`` is divided among the ``devices``, and so many ``workers`` each have one."""

    batch: int
    devices: int
    workers: int

    @classmethod
    def choose(cls, image_size: int) -> "_Layout":
        """A core is fastest on one image. An accelerator gets a batch while the next is sent."""
        if hardware.on_cpu():
            return cls(1, 1, hardware.cores())
        each = min(max(BATCH_PIXELS // image_size**2, 1), BATCH_IMAGES)
        return cls(each * jax.local_device_count(), jax.local_device_count(), 2)

    def upload(self, arrays: Any, divided: bool = True) -> Any:
        """Give each device its share of a batch, or else a whole copy."""
        if self.devices == 1:
            return jax.device_put(arrays)
        axes = jax.P("devices") if divided else jax.P()
        return jax.device_put(arrays, jax.NamedSharding(hardware.mesh(self.devices), axes))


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
        self._layout = _Layout.choose(image_size)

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

    def shortfall(self, room: int) -> int:
        """Return the bytes that the trunk needs beyond ``room``, as ``memory`` judges them."""
        each = self._layout.batch // self._layout.devices
        if 4 * each * self.plan()[1].numbers <= room:
            return 0
        return max(memory.program_bytes(self._trace(each).lower()) - room, 0)

    def count_missing(self, digests: Sequence[str], views: Views = PLAIN) -> int:
        return cache.count_missing(repr((self.identity, views)), digests)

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

            return cache.fetch(repr((self.identity, views)), digests, compute)

    def encode(
        self, sources: Sequence[Source], views: Views = PLAIN, advance: Advance = ignore
    ) -> Iterator[np.ndarray]:
        """Encode without the cache. The cores decode a few batches ahead of the trunk."""
        batch, _, workers = self._layout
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
        full = np.stack(images + images[-1:] * (self._layout.batch - len(images)))
        with jax.default_matmul_precision(self._precision):  # It does not pass to a new thread.
            plain = self._preprocessed(self._layout.upload(full))
            if self.trunk is None:
                return np.asarray(plain)[: len(images), None]
            pixels = _as_pixels(plain)
            encoded = [features(pixels)]
            for view in range(views.augmented):
                keys = np.array([(zlib.crc32(image), view) for image in full], np.uint32)
                encoded.append(features(_augment(views.augmentation, pixels, keys)))
        return np.stack([*map(_packed, encoded)], axis=1)[: len(images)]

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
        weights = self._layout.upload(weights, divided=False)
        return functools.partial(_trunk_program(structure, self._deep), weights)

    @functools.cached_property
    def identity(self) -> str:
        """A digest of everything but the image that the encoded numbers depend on."""
        platform = jax.default_backend(), hardware.device_kind(), self._precision
        trunk = self.trunk and (self.trunk.name, self.trunk.mean, self.trunk.std, self._deep)
        settings = REVISION, PIL.__version__, platform, trunk, self.image_size, self._steps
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
