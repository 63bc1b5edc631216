"""One architecture at all its widths, as pure functions of zero-padded weights.

Padding needs no masks after the start. A padded unit puts out zero, so the weights that read it
get no gradient; those are zero, so neither do the weights that feed it. Every optimizer and the
L2 penalty then leave a zero where it is.
"""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, ArrayLike, Float, Key, PRNGKeyArray

from jaxmed.errors import lookup
from jaxmed.models import Network, Weights, get_weights, set_weights

Widths = tuple[int, ...]


@dataclass(frozen=True)
class Family:
    """A network for examples of one ``shape``. Widths come in the order of ``network.widths``."""

    network: Network
    shape: tuple[int, ...]
    classes: int

    def widths(self, hyperparameters: Mapping[str, Any]) -> Widths:
        return tuple(hyperparameters[name] for name in self.network.widths)

    def settings(self, hyperparameters: Mapping[str, Any]) -> dict[str, np.generic]:
        """Return the hyperparameters that are not widths, as numbers that can be traced."""
        settings: dict[str, np.generic] = {}
        for name, value in hyperparameters.items():
            if name in self.network.choices:
                positions = {choice: i for i, choice in enumerate(self.network.choices[name])}
                settings[name] = np.int32(lookup(positions, value, name))
            elif name not in self.network.widths:
                settings[name] = np.float32(value)
        return settings

    def apply(
        self,
        padded: Widths,
        settings: Mapping[str, Array],
        weights: Weights,
        inputs: Float[Array, "batch ..."],
        keys: Key[Array, " batch"] | None,
    ) -> Float[Array, "batch class"]:
        module = set_weights(self._build(padded, settings, jax.random.key(0)), weights)
        return module(inputs, keys)

    def draw(self, padded: Widths, key: PRNGKeyArray) -> Weights:
        """Return the initial weights of the network at the ``padded`` widths."""
        return get_weights(self._build(padded, {}, key))

    def narrow(self, weights: Weights, widths: ArrayLike) -> Weights:
        """Turn a wide network's initial weights into a narrow one's, padded with zeros."""
        narrowed = {}
        for path, wide in weights.items():
            shape = self._shape(path, widths)
            if path.endswith("kernel"):
                wide = wide * jnp.sqrt(math.prod(wide.shape[:-1]) / jnp.prod(shape[:-1]))
            for axis, index in enumerate(jnp.indices(wide.shape, sparse=True)):
                wide = jnp.where(index < shape[axis], wide, 0)
            narrowed[path] = wide.astype(weights[path].dtype)
        return narrowed

    def crop(self, weights: Weights, widths: Widths) -> Weights:
        """Copy the weights to the host, without their padding."""
        return {
            path: np.asarray(wide)[
                tuple(map(slice, self._shape(path, np.array(widths, int))))
            ].copy()
            for path, wide in weights.items()
        }

    def size(self, widths: Widths) -> int:
        """Count the weights."""
        return sum(int(self._shape(path, np.array(widths, int)).prod()) for path in _axes(self))

    def activations(self, widths: Widths) -> int:
        """Estimate from above how many numbers a forward pass makes of one example."""
        return _activations(self, widths)

    def _build(self, widths: Widths, settings: Mapping[str, Any], key: PRNGKeyArray) -> Any:
        sizes = dict(zip(self.network.widths, widths, strict=True))
        return self.network.module(
            self.shape, self.classes, **sizes, **settings, rngs=nnx.Rngs(key)
        )

    def _shape(self, path: str, widths: Any) -> Any:
        at_one, growth = _axes(self)[path]
        return at_one + (widths - 1) @ growth


@functools.cache
def _axes(family: Family) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Find each weight's shape when all widths are 1, and what one more of each width adds."""
    count = len(family.network.widths)
    probes = 1 + np.eye(count + 1, count, k=-1, dtype=int)
    drawn = [
        jax.eval_shape(lambda w=widths: family.draw(tuple(w), jax.random.key(0)))
        for widths in probes.tolist()
    ]
    shapes = {path: np.array([one[path].shape for one in drawn], np.int32) for path in drawn[0]}
    return {path: (shape[0], shape[1:] - shape[0]) for path, shape in shapes.items()}


@functools.cache
def _activations(family: Family, widths: Widths) -> int:
    def numbers(batch: int) -> int:
        traced = jax.make_jaxpr(lambda x: family._build(widths, {}, jax.random.key(0))(x, None))(
            jax.ShapeDtypeStruct((batch, *family.shape), jnp.float32)
        )
        return sum(value.aval.size for equation in traced.eqns for value in equation.outvars)

    return numbers(3) - numbers(2)
