"""One trained member: its frozen encoder, and the networks that read it."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from jaxmed import hardware
from jaxmed.data import Augmentation, Source
from jaxmed.data.transforms.preprocessing import Steps
from jaxmed.learning.inputs.encoder import PLAIN, Encoder, Views
from jaxmed.models import NETWORKS, Trunk, Weights, get_weights, grad_cam, set_weights
from jaxmed.training import Candidate, Preparation

BATCH = 16
CAM_SIDE = 56


@dataclass(frozen=True, kw_only=True)
class Blueprint:
    """All that a saved member needs beside its arrays.

    Attributes:
        shape: That of the network's input.
        views: The augmented views that a prediction averages over, beside the plain one.
    """

    trunk: str | None
    reading: str | None
    network: str
    image_size: int
    shape: tuple[int, ...]
    classes: int
    hyperparameters: Mapping[str, Any]
    preprocessing: Steps
    views: int
    augmentation: Mapping[str, Any]

    def module(self, weights: Weights) -> Any:
        """Build the network at its true size."""
        settings = Candidate.of(self.hyperparameters).network
        build = NETWORKS[self.network].module
        blank = build(tuple(self.shape), self.classes, **settings, rngs=nnx.Rngs(0))
        return set_weights(blank, weights)

    def encoder(self, weights: Weights | None) -> Encoder:
        trunk = None
        if self.trunk is not None and weights is not None:
            trunk, _ = NETWORKS[self.network].divide(Trunk(self.trunk, rngs=None))
            set_weights(trunk, jax.device_put(weights))  # type: ignore[type-var]
        return Encoder(trunk, self.image_size, self.preprocessing, self.reading is not None)


class Trained(NamedTuple):
    """A network's weights, and the statistics of the inputs that it trained on."""

    preparation: Preparation
    weights: Weights


@dataclass(frozen=True)
class Model:
    """``trained`` has a network for each inner fold, or else one. They vote equally."""

    blueprint: Blueprint
    encoder: Encoder
    trained: Sequence[Trained]

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle without the compiled programs."""
        return Model, (self.blueprint, self.encoder, self.trained)

    @property
    def networks(self) -> list[nnx.Module]:
        """The trained networks as ordinary Flax modules."""
        return [self.blueprint.module(one.weights) for one in self.trained]

    @property
    def views(self) -> Views:
        fields = self.blueprint.augmentation.items()
        own: Any = {name: tuple(v) if isinstance(v, list) else v for name, v in fields}
        return Views(self.blueprint.views, Augmentation(**own)) if self.blueprint.views else PLAIN

    def probabilities(
        self, encoded: np.ndarray, fold: int | None = None
    ) -> Float[np.ndarray, "image class"]:
        """Classify at most ``BATCH`` encoded images, by all the networks or by one fold's."""
        padded = self._inputs(encoded)[np.arange(BATCH) % len(encoded)]
        voters = self._on_device if fold is None else [self._on_device[fold]]
        return np.mean([self._classify(one, padded) for one in voters], axis=0)[: len(encoded)]

    def explain(self, source: Source, label: int) -> Float[np.ndarray, "side side"]:
        """Return where the encoder's input speaks for class ``label``, from 0 to 1."""
        inputs = self._inputs(next(self.encoder.encode([source]))[None])[0]
        cam = np.mean([self._evidence(one, inputs, label) for one in self._on_device], axis=0)
        if inputs.ndim == 2:  # A network on pooled features has no places of its own.
            cam = self.encoder.trace_back(source, self.blueprint.reading, cam, CAM_SIDE)
        return np.maximum(cam, 0) / max(cam.max(), np.finfo(cam.dtype).tiny)

    def arrays(self) -> dict[str, Any]:
        return {
            str(fold): {"network": weights, "mean": prepare.mean, "scale": prepare.scale}
            for fold, (prepare, weights) in enumerate(self.trained)
        }

    def trunk_arrays(self) -> Weights:
        return {} if self.encoder.trunk is None else get_weights(self.encoder.trunk)

    @classmethod
    def from_arrays(cls, blueprint: Blueprint, encoder: Encoder, arrays: Any) -> "Model":
        folds = (arrays[str(fold)] for fold in range(len(arrays)))
        trained = [Trained(Preparation(a["mean"], a["scale"]), a["network"]) for a in folds]
        return cls(blueprint, encoder, trained)

    def _inputs(self, encoded: Any) -> np.ndarray:
        return encoded[self.blueprint.reading] if self.blueprint.reading else encoded

    @functools.cached_property
    def _on_device(self) -> Sequence[Trained]:
        return jax.device_put(self.trained)

    @functools.cached_property
    def _classify(self) -> Callable[..., Array]:
        blueprint = self.blueprint

        def classify(trained: Trained, inputs: Array) -> Array:
            rows = trained.preparation(inputs.reshape(-1, *inputs.shape[2:]))
            logits = blueprint.module(trained.weights)(rows).reshape(*inputs.shape[:2], -1)
            return jax.nn.softmax(logits).mean(axis=1)

        return hardware.program(classify)

    @functools.cached_property
    def _evidence(self) -> Callable[..., Array]:
        """A class's lead over the mean logit: its map, or its slope along pooled features."""
        blueprint = self.blueprint

        def evidence(trained: Trained, inputs: Array, label: Array) -> Array:
            network = blueprint.module(trained.weights)

            def lead(inputs: Array) -> Array:
                logits = network(trained.preparation(inputs))[0]
                return logits[label] - jnp.mean(logits)

            if inputs.ndim == 2:
                return jax.grad(lead)(inputs)
            return grad_cam(lambda: lead(inputs), CAM_SIDE)[0]

        return hardware.program(evidence)


def classify(
    models: Mapping[str, Model],
    encode: Callable[[str, Model], Iterable[np.ndarray]],
    at_once: bool = False,
) -> dict[str, Float[np.ndarray, "image class"]]:
    """Return each model's probabilities. ``encode`` is called once for models that share it.

    Working on all the encoders ``at_once`` suits images that are too few to fill the cores.
    """
    teams: dict[tuple[Encoder, Views], list[str]] = {}
    for name, model in models.items():
        teams.setdefault((model.encoder, model.views), []).append(name)
    parts: dict[str, list[np.ndarray]] = {name: [] for name in models}

    def vote(names: list[str]) -> None:
        for batch in batches(encode(names[0], models[names[0]])):
            for name in names:
                parts[name].append(models[name].probabilities(batch))

    list((hardware.thread_map if at_once else map)(vote, teams.values()))
    return {name: np.concatenate(votes) for name, votes in parts.items()}


def batches(encoded: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    images = iter(encoded)
    while batch := [*itertools.islice(images, BATCH)]:
        yield np.stack(batch)
