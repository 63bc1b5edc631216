"""Which examples each epoch holds, and how they reach the device.

The order, the views and the keys depend on the key and the epoch alone, so every candidate sees
the same stream and cuts it into batches of its own size.
"""

import functools
import math
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

import jax
import numpy as np
from jaxtyping import Int, PRNGKeyArray, Shaped, UInt32

from jaxmed import hardware
from jaxmed.errors import JaxmedError

BLOCK_BYTES = 64 << 20


@runtime_checkable
class Inputs(Protocol):
    """An array, or anything that gives one when indexed by image or by image and view."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype: ...
    def __getitem__(self, images: np.ndarray | tuple[np.ndarray, np.ndarray], /) -> np.ndarray: ...


@dataclass(frozen=True)
class Examples:
    """The inputs and the labels of a training set or a validation set.

    >>> features = np.zeros((100, 20), "float32")
    >>> classes = Examples(features[:, None], np.arange(100) % 2)
    >>> numbers = Examples(features[:, None], np.linspace(0, 1, 100), balanced=False)
    >>> classes.inputs.shape
    (100, 1, 20)

    Attributes:
        inputs: An array ``[image, view, ...]``. Each image has one or more views, of which the
            first is plain and the rest are augmented.
        labels: What the objective compares the outputs with: a class, a number or an array for
            each image. They reach it as float32 if they are floats, and otherwise as int32.
        balanced: Whether an epoch draws evenly from the classes. A network then learns the
            probabilities of a world in which all classes are equally common, and needs
            calibrating. It must be False if the labels are not classes.
    """

    inputs: Inputs
    labels: Shaped[np.ndarray, "image ..."]
    balanced: bool = True


class Epoch(NamedTuple):
    """For each draw: an image, one of its views, and a key for its augmentation and dropout."""

    images: Int[np.ndarray, " draw"]
    views: Int[np.ndarray, " draw"]
    keys: UInt32[np.ndarray, "draw 2"]


def draw_epoch(examples: Examples, key: PRNGKeyArray, number: int) -> Epoch:
    """Make as many draws as there are images: each image once, or evenly from the classes.

    No image of a class is drawn twice before all of them have been drawn once.
    """
    rng = np.random.default_rng([*np.asarray(jax.random.key_data(key)), number])
    strata = examples.labels if examples.balanced else np.zeros(len(examples.labels), int)
    if strata.ndim > 1 or (strata % 1).any():
        raise JaxmedError("only classes can be balanced: give Examples(..., balanced=False)")
    count, classes = len(strata), np.unique(strata)
    each = math.ceil(count / len(classes))
    drawn = [np.resize(rng.permutation(np.flatnonzero(strata == c)), each) for c in classes]
    return Epoch(
        images=rng.permutation(np.stack(drawn, axis=1).ravel()[:count]),
        views=rng.integers(examples.inputs.shape[1], size=count),
        keys=rng.integers(2**32, size=(count, 2), dtype=np.uint32),
    )


class Block(NamedTuple):
    """A run of draws on the device. Draw ``start + i`` is ``inputs[rows[i]]``.

    The block owns the batches that begin before ``stop``, and holds enough further draws to finish
    them. The epoch ends at ``end``.
    """

    inputs: Any
    rows: Any
    labels: Any
    keys: Any
    start: Any
    stop: Any
    end: Any

    def batches(self, size: Any) -> tuple[Any, Any]:
        """Return the numbers of its first batch, and of the next block's."""
        return -(-self.start // size), -(-self.stop // size)


class Feed:
    """Serves an epoch's examples to the device, in blocks.

    Inputs that fit in ``resident_bytes`` are copied to the device once, and an epoch is then one
    block. That copy is padded to a round size, so that the folds of a data set share their
    programs. Larger inputs are streamed from the host.
    """

    def __init__(self, examples: Examples, resident_bytes: int, largest_batch: int) -> None:
        self.examples = examples
        count, views, *shape = examples.inputs.shape
        view_bytes = math.prod(shape) * examples.inputs.dtype.itemsize
        step = 1 << max(count.bit_length() - 2, 0)
        self._resident: dict[int, jax.Array] = {}  # By the number of devices that hold it.
        self._lock = threading.Lock()
        self._length, self._overhang = math.ceil(count / step) * step, 0
        if self._length * views * view_bytes <= resident_bytes:
            padded = examples.inputs[np.arange(self._length) % count]
            self._resident[1] = jax.device_put(padded.reshape(-1, *shape))
        else:
            self._length = min(max(min(resident_bytes, BLOCK_BYTES) // view_bytes, 1), self._length)
            self._overhang = largest_batch - 1

    @functools.cached_property
    def in_order(self) -> Epoch:
        """Each image once, plain, with a fixed key."""
        images = np.arange(len(self.examples.labels))
        return Epoch(images, 0 * images, np.stack([images, images], axis=1).astype(np.uint32))

    def passes(self, rows: int) -> int:
        """Count the passes of so many ``rows`` that a full block takes."""
        return math.ceil(min(self._length, len(self.examples.labels)) / rows)

    def blocks(self, epoch: Epoch, devices: int = 1) -> Iterator[Block]:
        """Yield the blocks of an epoch, for a program that runs on so many ``devices``."""
        with self._lock:  # Chunks that run at once share one copy.
            if self._resident and devices not in self._resident:
                everywhere = jax.NamedSharding(hardware.mesh(devices), jax.P())
                self._resident[devices] = jax.device_put(self._resident[1], everywhere)
        end = len(epoch.images)
        for start in range(0, end, self._length):
            draws = np.minimum(start + np.arange(self._length + self._overhang), end - 1)
            images, views = epoch.images[draws], epoch.views[draws]
            if not self._resident:
                rows = np.arange(len(draws))
                inputs: Any = self.examples.inputs[images, views]
            else:
                inputs = self._resident[devices]
                rows = images * self.examples.inputs.shape[1] + views
            labels = self.examples.labels[images]
            labels = labels.astype(np.float32 if labels.dtype.kind == "f" else np.int32)
            limits = np.array([start, min(start + self._length, end), end], np.int32)
            yield Block(inputs, rows.astype(np.int32), labels, epoch.keys[draws], *limits)
