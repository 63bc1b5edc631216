"""What a frozen trunk makes of an image, and of its augmented views."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float

from jaxmed import hardware
from jaxmed.data import Augmentation, Case
from jaxmed.errors import JaxmedError
from jaxmed.learning.architecture import Architecture
from jaxmed.learning.inputs.base import HEAT_SIDE, PLAIN, Heat, Views, as_records, stack
from jaxmed.learning.inputs.pixels import Compile, ImagePixels, Resized, compiled
from jaxmed.learning.needs import Needs
from jaxmed.models import Trunk
from jaxmed.models.layers.frozen import freeze
from jaxmed.models.saliency import Marks, find_marks
from jaxmed.storage.digests import digest
from jaxmed.training import memory
from jaxmed.training.cost import Cost

OPERATIONS_A_NUMBER = 20  # What writing a number down costs, fitted to runs on a CPU.

Batch = Float[Array, "batch height width 3"]  # From 0 to 255.


class TrunkFeatures(ImagePixels):
    """The trunk's output: a vector, or float16 maps if a network goes on from the middle of it.

    If the member has a ``reading``, each view is a record of the trunk's middle layers instead.
    """

    has_views, is_image = True, False

    def __init__(self, architecture: Architecture, trunk: Trunk | None) -> None:
        if trunk is None:
            raise JaxmedError(f"{architecture.name} reads features, so it needs a frozen trunk")
        super().__init__(architecture, trunk)
        self._deep = architecture.reading is not None
        self._origin = trunk.name, trunk.mean, trunk.std, self._deep

    @functools.cached_property
    def identity(self) -> str:
        return digest(super().identity, repr(self._origin), *jax.tree.leaves(self.trunk))

    def sample(self, case: Case | None = None) -> np.ndarray:
        blank = jax.tree.map(lambda out: np.zeros(out.shape, out.dtype), self._trace(1).out_info)
        return as_records(blank)[0]

    def needs(self, wanted: Mapping[Views, Sequence[Case]]) -> Needs:
        views, cost = self._count_missing(wanted), Cost.of(self._trace(1).jaxpr.jaxpr)
        return Needs(
            operations=views * (cost.flops + OPERATIONS_A_NUMBER * cost.numbers),
            disk=views * self.sample().nbytes,
            memory=self._bytes_needed(1, hardware.free_bytes()),
        )

    def attribute(self, case: Case) -> tuple[np.ndarray, Callable[[Any], Heat]]:
        """Run the trunk once. Each network that reads it then needs only the short way back."""
        (plain,) = super()._views(stack([self.load(case)]), PLAIN, compiled)
        trunk, weights = self._frozen
        features, marks = compiled(_marked(trunk))(weights, compiled(_as_floats)(plain))
        return as_records(features), lambda gradient: np.asarray(compiled(_heat)(marks, gradient))

    def _views(self, images: Resized, views: Views, compile: Compile) -> list[Any]:
        plain = compile(_as_floats)(*super()._views(images, views, compile))
        trunk, weights = self._frozen
        features = functools.partial(compile(trunk), weights)
        augment = functools.partial(
            compile(_augmenting(views.augmentation)), plain, images.checksum
        )
        return [features(plain), *(features(augment(view)) for view in range(views.augmented))]

    def _warm_up(self) -> None:
        _ = self._frozen

    def _bytes_needed(self, images: int, free: float) -> int:
        """Return a bound on the trunk's memory if that is ``free``, or else XLA's own figure."""
        traced = self._trace(images)
        bound = 4 * Cost.of(traced.jaxpr.jaxpr).numbers
        return bound if bound <= free else memory.program_bytes(traced.lower())

    def _trace(self, images: int) -> Any:
        """Trace the trunk for one device."""
        trunk, weights = self._frozen
        shapes = [jax.ShapeDtypeStruct(one.shape, one.dtype) for one in weights]
        pixels = jax.ShapeDtypeStruct((images, self._side, self._side, 3), np.float32)
        return compiled(trunk).trace(shapes, pixels)

    @functools.cached_property
    def _frozen(self) -> tuple[Callable[..., Any], list[Array]]:
        """The trunk as a function, and its weights on the device, in the form that runs fastest."""
        with jax.ensure_compile_time_eval():  # It may first be wanted under a caller's ``jit``.
            weights, structure = jax.tree.flatten(self.trunk and freeze(self.trunk))
            return _features(structure, self._deep), self._upload(weights, jax.P())


def _as_floats(images: Array) -> Batch:
    """Take bytes, or preprocessed values from 0 to 1."""
    return images.astype(np.float32) * (1 if images.dtype == np.uint8 else 255)


@functools.cache
def _augmenting(augmentation: Augmentation) -> Callable[..., Array]:
    def augment(pixels: Batch, checksums: Array, view: Any) -> Batch:
        keys = jax.numpy.stack([checksums, 0 * checksums + view], axis=1)
        return jax.vmap(augmentation)(pixels, jax.random.wrap_key_data(keys, impl="threefry2x32"))

    return augment


@functools.cache
def _features(structure: Any, deep: bool) -> Callable[..., Any]:
    """Take the weights as a list: flattening a module at each call would cost a millisecond."""

    def features(weights: list[Array], pixels: Batch) -> Array | dict[str, Array]:
        trunk = jax.tree.unflatten(structure, weights)
        if deep:
            return trunk.read(pixels / 255)
        features = trunk(pixels / 255)
        return features if features.ndim == 2 else features.astype(np.float16)

    return features


@functools.cache
def _marked(features: Callable[..., Any]) -> Callable[..., Any]:
    def marked_features(weights: list[Array], pixels: Batch) -> tuple[Any, Marks]:
        def run() -> tuple[Array, Any]:
            read = features(weights, pixels)
            return read["levels"] if isinstance(read, dict) else read, read

        return find_marks(run)

    return marked_features


def _heat(marks: Marks, gradient: Array) -> Array:
    return marks.heat(gradient, HEAT_SIDE)[0]
