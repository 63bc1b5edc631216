"""The contract of an input, which says what a model reads."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from jaxmed import hardware
from jaxmed.data import Augmentation, Case
from jaxmed.errors import JaxmedError
from jaxmed.introspection import outside_code, stable_repr
from jaxmed.learning.architecture import Architecture
from jaxmed.learning.needs import Needs
from jaxmed.models import Trunk
from jaxmed.progress import SILENT, Advance, Progress, ignore

HEAT_SIDE = 56

Heat = Float[np.ndarray, "side side"]


class Views(NamedTuple):
    """How many augmented views of a case an input makes, after the plain one."""

    augmented: int = 0
    augmentation: Augmentation | None = None


PLAIN = Views()


class Input(ABC):
    """What a model reads of a case. It learns nothing, and serves fit and predict alike.

    A subclass writes ``load``, which runs on the host, and ``__call__``, which is pure. A case
    becomes an array of [view, ...], or named arrays among which a member picks its ``reading``.
    Any ``preprocessing`` or trunk that the member names is the input's own to apply.

    Args:
        architecture: The member's own. In a saved run, its ``fixed`` has been through JSON.
        trunk: The part of the member's trunk that stays frozen, if any does. It is saved with it.

    Attributes:
        has_views: Whether it makes the augmented views that a member asks for.
        is_image: Whether its arrays are images, which a learner may augment for itself.

    Example:
        >>> from jaxmed.data import read_image
        >>> class MeanColour(Input):
        ...     def load(self, case):
        ...         return read_image(case.images[0], self.architecture.image_size)
        ...
        ...     def __call__(self, pixels, views):
        ...         return pixels.mean(axis=(1, 2))[:, None]
        >>> red = Case((np.full((20, 20, 3), [200, 0, 0], np.uint8),))
        >>> MeanColour(Architecture(name="colour", image_size=8)).read([red]).tolist()
        [[[200.0, 0.0, 0.0]]]
    """

    has_views: ClassVar[bool] = False
    is_image: ClassVar[bool] = False

    def __init__(self, architecture: Architecture, trunk: Trunk | None = None) -> None:
        self.architecture, self.trunk = architecture, trunk

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle without the compiled programs."""
        return type(self), (self.architecture, self.trunk)

    @abstractmethod
    def load(self, case: Case) -> Any:
        """Decode a case into arrays whose shapes are the same for every case."""

    @abstractmethod
    def __call__(self, loaded: Any, views: Views = PLAIN) -> Any:
        """Turn a batch of loaded cases into [case, view, ...]. This must be pure."""

    @property
    def identity(self) -> str:
        """Text that changes whenever its numbers would. It keys the cache, and a job's journal.

        For a class of the user's, it covers the code and the whole architecture.
        """
        code = outside_code(type(self))
        return stable_repr((code, self.architecture)) if code else ""

    def encode(
        self, cases: Sequence[Case], views: Views = PLAIN, advance: Advance = ignore
    ) -> Iterator[np.ndarray]:
        """Yield each case's [view, ...], holding only a few at a time."""
        for loaded in hardware.thread_map(self.load, cases, ahead=2 * hardware.cores()):
            advance(1)
            encoded, wanted = self._program(stack([loaded]), views), (1, 1 + views.augmented)
            for array in jax.tree.leaves(encoded):
                if array.ndim < 3 or array.shape[:2] != wanted:
                    raise JaxmedError(
                        f"the input {type(self).__name__} must return [case, view, ...], which for"
                        f" one case begins with {wanted}, and it returned {array.shape}"
                    )
            yield as_records(encoded, axes=2)[0]

    def read(
        self,
        cases: Sequence[Case],
        views: Views = PLAIN,
        progress: Progress = SILENT,
        stage: str = "Encoding",
    ) -> Any:
        """Return an array of [case, view, ...] to train on, or something that is indexed as one."""
        with progress.stage(stage, len(cases)) as advance:
            return np.stack([*self.encode(cases, views, advance)])

    def sample(self, case: Case) -> np.ndarray:
        """Return one view, for its shape and type."""
        return next(self.encode([case]))[0]

    def needs(self, wanted: Mapping[Views, Sequence[Case]]) -> Needs:
        """Say what it will take to ``read`` these cases."""
        return Needs()

    def attribute(self, case: Case) -> tuple[np.ndarray, Callable[[Any], Heat]] | None:
        """Encode a case, with a function from a gradient along its vector to a heat map.

        An input whose numbers do not come from places in an image returns None.
        """
        return None

    def align(self, heat: Heat, case: Case) -> Heat:
        """Make a heat map of what a model saw span the case's own image."""
        return heat

    @functools.cached_property
    def _program(self) -> Callable[..., Any]:
        return hardware.program(self.__call__, static_argnums=1)


def stack(loaded: Sequence[Any]) -> Any:
    """Make one batch of loaded cases."""
    return jax.tree.map(lambda *leaves: np.stack(leaves), *loaded)


def as_records(encoded: Any, axes: int = 1) -> np.ndarray:
    """Fetch an array from the device, or named arrays as records along their first ``axes``."""
    if not isinstance(encoded, dict):
        return np.asarray(encoded)
    fields = [(name, array.dtype, array.shape[axes:]) for name, array in encoded.items()]
    records = np.empty(next(iter(encoded.values())).shape[:axes], fields)
    for name, array in encoded.items():
        records[name] = array
    return records
