"""One architecture at all its widths, as pure functions of zero-padded weights.

Padded units need no masks after the start. Such a unit puts out zero, so the weights that read it
get no gradient; those are zero, so neither do the weights that feed it. Every optimizer and the
L2 penalty then leave a zero where it is.
"""

import functools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from jaxmed.errors import lookup
from jaxmed.models import Network, Weights, get_weights, set_weights
from jaxmed.models.kernels import convolution
from jaxmed.models.layers.norms import BatchMask
from jaxmed.models.layers.population import ExampleKeys
from jaxmed.models.weights import weight_variables
from jaxmed.training.candidate import Candidate
from jaxmed.training.cost import Cost

Widths = tuple[int, ...]
Sizes = tuple[int, ...]  # A batch size, and then the widths.


@dataclass(frozen=True)
class Family:
    """A network for examples of one ``shape``. Widths come in the order of ``network.widths``."""

    network: Network
    shape: tuple[int, ...]
    classes: int
    static: tuple[tuple[str, Any], ...]

    @classmethod
    def of(
        cls,
        network: Network,
        shape: tuple[int, ...],
        classes: int,
        hyperparameters: Mapping[str, Any],
    ) -> "Family":
        static = [
            (name, hyperparameters[name]) for name in network.static if name in hyperparameters
        ]
        return cls(network, shape, classes, tuple(static))

    def widths(self, hyperparameters: Mapping[str, Any]) -> Widths:
        return tuple(hyperparameters[name] for name in self.network.widths)

    def sizes(self, candidate: Candidate) -> Sizes:
        return candidate.batch_size, *self.widths(candidate.network)

    def buildable(self, widths: Iterable[int]) -> Widths:
        """Round the kernel sizes among ``widths`` up to odd numbers."""
        named = zip(self.network.widths, widths, strict=True)
        return tuple(width | 1 if name in self.network.windows else width for name, width in named)

    def settings(self, hyperparameters: Mapping[str, Any]) -> dict[str, np.generic]:
        """Return the hyperparameters that no shape depends on, as numbers that can be traced."""
        settings: dict[str, np.generic] = {}
        for name, value in hyperparameters.items():
            if name in self.network.choices:
                positions = {choice: i for i, choice in enumerate(self.network.choices[name])}
                settings[name] = np.int32(lookup(positions, value, name))
            elif name in self.network.windows:
                settings[f"true_{name}"] = np.int32(value)
            elif name not in self.network.widths + self.network.static:
                settings[name] = np.float32(value)
        return settings

    def apply(
        self,
        padded: Widths,
        settings: Mapping[str, Array],
        weights: Weights,
        inputs: Float[Array, "batch ..."],
        keys: ExampleKeys,
        real: BatchMask,
    ) -> tuple[Float[Array, "batch ..."], Weights]:
        """Return the outputs in float32, and the stored statistics with the batch's taken in.

        The parameters are cast to the type of the inputs.
        """
        cast = {path: weights[path].astype(inputs.dtype) for path in self.trained(())}
        module = set_weights(self._build(padded, settings), weights | cast)
        outputs = module(inputs, keys, real) if self.network.batch_norm else module(inputs, keys)
        statistics = {path: w for path, w in get_weights(module).items() if path not in cast}
        return outputs.astype(jnp.float32), statistics

    def draw(self, padded: Widths, settings: Mapping[str, Array], key: PRNGKeyArray) -> Weights:
        """Return the initial weights of the network at the ``padded`` widths."""
        return get_weights(self._build(padded, settings, key))

    def trained(self, frozen: tuple[str, ...]) -> list[str]:
        """Return the paths of the parameters that begin with none of ``frozen``."""
        layout = _layout(self)
        return [
            path for path in layout if layout[path].is_parameter and not path.startswith(frozen)
        ]

    def narrow(self, weights: Weights, widths: ArrayLike) -> Weights:
        """Turn a wide network's initial weights into a narrow one's, padded with zeros."""
        narrowed = dict(weights)
        for path, wide in weights.items():
            if not _layout(self)[path].growth.any():
                continue
            shape = self._shape(path, widths)
            if path.endswith("kernel"):
                wide = wide * jnp.sqrt(math.prod(wide.shape[:-1]) / jnp.prod(shape[:-1]))
            for axis, index in enumerate(jnp.indices(wide.shape, sparse=True)):
                wide = jnp.where(index < shape[axis], wide, 0)
            narrowed[path] = wide.astype(weights[path].dtype)
        return narrowed

    def crop(self, weights: Weights, widths: Widths) -> Weights:
        """Copy weights that are on the host, without their padding."""
        return {
            path: np.array(wide[tuple(map(slice, self._shape(path, np.array(widths, int))))])
            for path, wide in weights.items()
        }

    def pad(self, weights: Weights, widths: Widths) -> Weights:
        """Undo ``crop``: fill weights that are on the host with zeros, up to these widths."""
        padded = {}
        for path, narrow in weights.items():
            padded[path] = np.zeros(self._shape(path, np.array(widths, int)), narrow.dtype)
            padded[path][tuple(map(slice, narrow.shape))] = narrow
        return padded

    def size(self, widths: Widths) -> int:
        """Count the weights."""
        return sum(int(self._shape(path, np.array(widths, int)).prod()) for path in _layout(self))

    def cost(self, widths: Widths) -> Cost:
        """Return the cost of one example's forward pass. Its numbers are an estimate from above."""
        return _cost(self, widths)

    def flops(self, widths: Widths) -> float:
        """Return the cost's ``flops`` without tracing, for a planner that weighs many widths."""
        return _flops(self, widths)

    def _build(
        self, widths: Widths, settings: Mapping[str, Any], key: PRNGKeyArray | int = 0
    ) -> Any:
        sizes = dict(zip(self.network.widths, widths, strict=True))
        return self.network.module(
            self.shape, self.classes, **dict(self.static), **sizes, **settings, rngs=nnx.Rngs(key)
        )

    def _shape(self, path: str, widths: Any) -> Any:
        layout = _layout(self)[path]
        return layout.at_one + (widths - 1) @ layout.growth


class _Layout(NamedTuple):
    """A weight's shape when all widths are 1, and what one more of each width adds."""

    at_one: np.ndarray
    growth: np.ndarray
    is_parameter: bool


@functools.cache
def _layout(family: Family) -> dict[str, _Layout]:
    count, probes = len(family.network.widths), []
    for widths in (1 + 2 * np.eye(count + 1, count, k=-1, dtype=int)).tolist():  # Odd, for kernels.
        probes.append(
            weight_variables(nnx.eval_shape(lambda w=widths: family._build(tuple(w), {})))
        )
    layout = {}
    for path, variable in probes[0].items():
        first, *_ = shapes = np.array([probe[path].shape for probe in probes], np.int32)
        layout[path] = _Layout(first, (shapes[1:] - first) // 2, isinstance(variable, nnx.Param))
    return layout


@functools.cache
def _cost(family: Family, widths: Widths) -> Cost:
    def of(batch: int) -> Cost:
        inputs = jax.ShapeDtypeStruct((batch, *family.shape), jnp.float32)
        with convolution.form("grouped"):
            traced = jax.make_jaxpr(lambda x: family._build(widths, {})(x, None))(inputs)
        return Cost.of(traced.jaxpr)

    return Cost(*map(int.__sub__, of(3), of(2)))


@functools.cache
def _flops(family: Family, widths: Widths) -> float:
    return float(_kernel_sizes(family, widths) @ _uses(family))


@functools.cache
def _uses(family: Family) -> np.ndarray:
    """Solve for the operations that each weight of each kernel takes, from a few traces."""
    count = len(family.network.widths)
    terms = len(_kernel_sizes(family, (1,) * count))
    odd = 2 * np.random.default_rng(0).integers(1, 9, size=(terms + 1, count)) + 1
    probes = [tuple(widths) for widths in odd.tolist()]
    sizes = [_kernel_sizes(family, widths) for widths in probes]
    return np.linalg.lstsq(sizes, [family.cost(widths).flops for widths in probes])[0]


def _kernel_sizes(family: Family, widths: Widths) -> np.ndarray:
    kernels = (path for path in _layout(family) if path.endswith("kernel"))
    return np.array([1, *(family._shape(path, np.array(widths, int)).prod() for path in kernels)])
