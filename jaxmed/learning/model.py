"""One fitted member: an input, a learner's parameters, and the target's link."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from jaxmed import hardware
from jaxmed.data import Case
from jaxmed.errors import JaxmedError
from jaxmed.learning.architecture import Architecture
from jaxmed.learning.inputs import PLAIN, Input, Views
from jaxmed.learning.inputs.base import HEAT_SIDE, Heat
from jaxmed.learning.learners import Fitted, GradientDescent, Learner, find_learner
from jaxmed.models import grad_cam
from jaxmed.targets import Target

BATCH = 16


@dataclass(frozen=True, eq=False)
class Model:
    """A fitted model. Calling it on a batch of ``input.load``'s results is a pure function.

    Attributes:
        architecture: Its ``fixed`` holds the winning hyperparameters, and its ``views`` counts the
            augmented views that a prediction averages over, beside the plain one.
        shape: That of one view, as the learner is given it.
    """

    architecture: Architecture
    target: Target
    input: Input
    shape: tuple[int, ...]
    fitted: Fitted

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle without the compiled programs."""
        return Model, (self.architecture, self.target, self.input, self.shape, self.fitted)

    def __call__(self, loaded: Any) -> Float[Array, "case output"]:
        inputs = self.architecture.pick(self.input(loaded, self.views))
        each = [self._outputs(parameters, inputs) for parameters in self.fitted.parameters]
        return jax.numpy.stack(each).mean(axis=0)

    @property
    def learner(self) -> Learner:
        return find_learner(self.architecture)

    @property
    def views(self) -> Views:
        count = self.architecture.views
        return Views(count, self.architecture.augmentation) if count else PLAIN

    @property
    def networks(self) -> list[nnx.Module]:
        """The trained networks as ordinary Flax modules, one for each inner fold."""
        if not isinstance(learner := self.learner, GradientDescent):
            raise JaxmedError(f"{self.architecture.name} is no network: see its fitted.parameters")
        build = functools.partial(learner.module, self.architecture, self.target, shape=self.shape)
        return [*map(build, self.fitted.parameters)]

    def predict(
        self, inputs: np.ndarray, fold: int | None = None
    ) -> Float[np.ndarray, "case output"]:
        """Return the outputs for at most ``BATCH`` cases' picked inputs, by all folds or by one."""
        padded = inputs[np.arange(BATCH) % len(inputs)]
        voters = self._on_device if fold is None else [self._on_device[fold]]
        outputs = np.mean([self._predict(one, padded) for one in voters], axis=0)[: len(inputs)]
        if not np.isfinite(outputs).all():
            raise JaxmedError(f"{self.architecture.name} put out NaN or infinity")
        return outputs

    def attribute(self, encoded: np.ndarray, output: int) -> np.ndarray:
        """Return one view's heat map if the learner marks maps, or else the evidence's gradient."""
        inputs = self.architecture.pick(encoded)
        return np.mean([self._attribute(one, inputs, output) for one in self._on_device], axis=0)

    @functools.cached_property
    def _on_device(self) -> Sequence[Any]:
        return jax.device_put(self.fitted.parameters)

    @functools.cached_property
    def _outputs(self) -> Callable[[Any, Array], Array]:
        """One fold's outputs, as the mean over each case's views."""
        logits, target, name = self._logits, self.target, self.architecture.name

        def predict(parameters: Any, inputs: Array) -> Array:
            rows = logits(parameters, inputs.reshape(-1, *inputs.shape[2:]))
            if rows.shape != (wanted := (inputs.shape[0] * inputs.shape[1], len(target.outputs))):
                raise JaxmedError(f"{name} must give logits of shape {wanted}, not {rows.shape}")
            return target.link(rows.reshape(*inputs.shape[:2], -1)).mean(axis=1)

        return predict

    @property
    def _logits(self) -> Callable[[Any, Array], Array]:
        return functools.partial(self.learner.logits, self.architecture, self.target)

    @functools.cached_property
    def _predict(self) -> Callable[..., Array]:
        return hardware.program(self._outputs)

    @functools.cached_property
    def _attribute(self) -> Callable[..., Array]:
        logits, target, marks_maps = self._logits, self.target, self.learner.marks_maps(self.shape)

        def attribute(parameters: Any, inputs: Array, output: Array) -> Array:
            def evidence(inputs: Array) -> Array:
                return target.evidence(logits(parameters, inputs)[0], output)

            if marks_maps:
                return grad_cam(lambda: evidence(inputs), HEAT_SIDE)[0]
            return jax.grad(evidence)(inputs)

        return hardware.program(attribute)


def vote(
    models: Mapping[str, Model],
    encode: Callable[[str, Model], Iterable[np.ndarray]],
    at_once: bool = False,
) -> dict[str, Float[np.ndarray, "case output"]]:
    """Return each model's outputs. ``encode`` is called once for models that share an input.

    Working on all the inputs ``at_once`` suits cases that are too few to fill the cores.
    """
    teams: dict[tuple[Input, Views], list[str]] = {}
    for name, model in models.items():
        teams.setdefault((model.input, model.views), []).append(name)
    parts: dict[str, list[np.ndarray]] = {name: [] for name in models}

    def predict(names: list[str]) -> None:
        for batch in batches(encode(names[0], models[names[0]])):
            for name in names:
                model = models[name]
                parts[name].append(model.predict(model.architecture.pick(batch)))

    list((hardware.thread_map if at_once else map)(predict, teams.values()))
    return {name: np.concatenate(votes) for name, votes in parts.items()}


def heat_maps(models: Mapping[str, Model], case: Case, output: int) -> dict[str, Heat]:
    """Return where a case speaks for an output, from 0 to 1, for each model that can say.

    A model of a vector has no places of its own, so its input traces the gradient back to some.
    Each input runs once, however many models share it.
    """
    of_vectors = {model.input for model in models.values() if len(model.shape) == 1}
    attributed = {own: both for own in of_vectors if (both := own.attribute(case))}

    @functools.cache
    def encoded(own: Input) -> np.ndarray:
        return attributed[own][0] if own in attributed else next(own.encode([case]))

    maps = {}
    for name, model in models.items():
        if model.learner.marks_maps(model.shape):
            heat = model.attribute(encoded(model.input), output)
        elif len(model.shape) == 1 and model.input in attributed:
            heat = attributed[model.input][1](model.attribute(encoded(model.input), output))
        else:
            continue
        heat = np.maximum(heat, 0) / max(heat.max(), np.finfo(heat.dtype).tiny)
        maps[name] = model.input.align(heat, case)
    return maps


def batches(encoded: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    cases = iter(encoded)
    while batch := [*itertools.islice(cases, BATCH)]:
        yield np.stack(batch)
