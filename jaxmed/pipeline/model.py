"""One trained member: its frozen encoder, its input statistics and its network."""

import functools
import itertools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from jaxmed import hardware
from jaxmed.data.preprocessing import Steps
from jaxmed.models import NETWORKS, Trunk, Weights, get_weights, set_weights
from jaxmed.training import Candidate, Encoder, Preparation

BATCH = 16


@dataclass(frozen=True)
class Blueprint:
    """All that a saved member needs beside its arrays. ``shape`` is the network's input."""

    trunk: str | None
    network: str
    image_size: int
    shape: tuple[int, ...]
    classes: int
    hyperparameters: Mapping[str, Any]
    preprocessing: Steps

    def module(self) -> nnx.Module:
        """Build the network at its true size, untrained."""
        settings = Candidate.of(self.hyperparameters).network
        build = NETWORKS[self.network].module
        return build(tuple(self.shape), self.classes, **settings, rngs=nnx.Rngs(0))


@dataclass(frozen=True)
class Model:
    blueprint: Blueprint
    encoder: Encoder
    preparation: Preparation
    weights: Weights

    @property
    def network(self) -> nnx.Module:
        """The trained network as an ordinary Flax module."""
        return set_weights(self.blueprint.module(), self.weights)

    def probabilities(self, encoded: Iterable[np.ndarray]) -> Float[np.ndarray, "image class"]:
        """Classify the plain view of each encoded image."""
        images, results = iter(encoded), []
        while batch := [views[0] for views in itertools.islice(images, BATCH)]:
            padded = np.stack(batch + batch[-1:] * (BATCH - len(batch)))
            results.append(np.asarray(self._classify(self._on_device, padded))[: len(batch)])
        return np.concatenate(results)

    def arrays(self) -> dict[str, Weights]:
        trunk = self.encoder.trunk
        return {
            "network": self.weights,
            "preparation": {"mean": self.preparation.mean, "scale": self.preparation.scale},
            **({} if trunk is None else {"trunk": get_weights(trunk)}),
        }

    @classmethod
    def from_arrays(cls, blueprint: Blueprint, arrays: Mapping[str, Weights]) -> "Model":
        trunk = None
        if blueprint.trunk is not None:
            trunk, _ = NETWORKS[blueprint.network].divide(Trunk(blueprint.trunk, rngs=None))
        if trunk is not None:
            set_weights(trunk, jax.device_put(arrays["trunk"]))
        encoder = Encoder(trunk, blueprint.image_size, blueprint.preprocessing)
        return cls(blueprint, encoder, Preparation(**arrays["preparation"]), arrays["network"])

    @functools.cached_property
    def _on_device(self) -> tuple[Preparation, Weights]:
        return jax.device_put((self.preparation, self.weights))

    @functools.cached_property
    def _classify(self) -> Callable[..., Array]:
        blueprint = self.blueprint

        def classify(arrays: tuple[Preparation, Weights], inputs: Array) -> Array:
            prepare, weights = arrays
            network: Any = set_weights(blueprint.module(), weights)
            return jax.nn.softmax(network(prepare(inputs)))

        return hardware.program(classify)
