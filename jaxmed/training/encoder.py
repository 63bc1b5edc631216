"""The frozen part of a model: images to trunk features, or to pixels where there is no trunk."""

import contextlib
import functools
import hashlib
import json
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import PIL
from jaxtyping import Array, Float, UInt32

from jaxmed import hardware
from jaxmed.data import Augmentation, Source, read_image
from jaxmed.data.preprocessing import Steps, pad_to_square, preprocess
from jaxmed.models import Trunk, grad_cam
from jaxmed.models.frozen import freeze
from jaxmed.progress import SILENT, Advance, Progress, ignore
from jaxmed.training import cache
from jaxmed.training.cost import Cost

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
        self._batch = 1 if hardware.on_cpu() else ACCELERATOR_BATCH

    def __reduce__(self) -> tuple[Any, ...]:
        return Encoder, (self.trunk, self.image_size, self._steps, self._deep)

    def plan(self) -> tuple[np.ndarray, Cost]:
        """Return one blank view, and what the trunk spends on it."""
        shape = (self.image_size, self.image_size, 3)
        if self.trunk is None:
            return np.zeros(shape, np.float16 if self._steps else np.uint8), Cost(0, 0)
        pixels = jax.ShapeDtypeStruct((self._batch, *shape), np.float32)
        traced = self._features.func.trace(*self._features.args, pixels)
        view = _packed(jax.tree.map(lambda out: np.zeros(out.shape, out.dtype), traced.out_info))[0]
        return view, Cost(*(amount // self._batch for amount in Cost.of(traced.jaxpr.jaxpr)))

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
        """Encode without the cache. On a CPU each core takes one image at a time."""
        batch, features = self._batch, self._features

        def encode_batch(start: int) -> np.ndarray:
            images = sources[start : start + batch]
            pixels, plain = self._read_batch(images)
            if self.trunk is None:
                return plain[: len(images), None]
            shown: list[Any] = [plain]
            for view in range(views.augmented):
                keys = np.array([(zlib.crc32(image), view) for image in pixels], np.uint32)
                shown.append(_augment(views.augmentation, shown[0], keys))
            return np.stack([_packed(features(view)) for view in shown], axis=1)[: len(images)]

        for rows in hardware.thread_map(encode_batch, range(0, len(sources), batch)):
            advance(len(rows))
            yield from rows

    def trace_back(
        self, source: Source, reading: str | None, slope: np.ndarray, side: int
    ) -> Float[np.ndarray, "side side"]:
        """Return an image's Grad-CAM, given the evidence's ``slope`` along the trunk's features."""
        return np.asarray(self._trunk_cam(reading, side, self._read_batch([source])[1][:1], slope))

    def unpad(self, square: np.ndarray, source: Source) -> np.ndarray:
        """Stretch a map over the input so that it spans the image, without any padding."""
        if "pad_to_square" not in self._steps:
            return square
        side = len(square)
        spans = read_image(source, side, stretch=False).shape[:2]
        return square[
            np.ix_(*((side - span) // 2 + np.arange(side) * span // side for span in spans))
        ]

    def _read_batch(self, sources: Sequence[Source]) -> tuple[np.ndarray, np.ndarray]:
        """Return a full batch as it was read, and as a trunk or else a network takes it."""
        images = [self._read(source) for source in sources]
        pixels = np.stack(images + images[-1:] * (self._batch - len(images)))
        plain = np.asarray(self._preprocess(pixels)) if self._steps else pixels
        if self.trunk is not None:
            plain = plain.astype(np.float32) * (255 if self._steps else 1)
        return pixels, plain

    def _read(self, source: Source) -> np.ndarray:
        if "pad_to_square" not in self._steps:
            return read_image(source, self.image_size)
        image: Any = read_image(source, self.image_size, stretch=False)
        return np.asarray(pad_to_square(image))

    @functools.cached_property
    def _features(self) -> Any:
        trunk = self.trunk and freeze(self.trunk)
        weights, structure = jax.tree.flatten(trunk)
        return functools.partial(_trunk_program(structure, self._deep), weights)

    @functools.cached_property
    def identity(self) -> str:
        settings = (REVISION, PIL.__version__, jax.default_backend(), self.image_size, self._steps)
        digest = hashlib.sha256(repr((*settings, self._deep)).encode())
        for array in self._weights:
            digest.update(np.asarray(array).tobytes())
        return digest.hexdigest()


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
