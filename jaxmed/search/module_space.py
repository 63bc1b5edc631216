"""A user's module and its space, sorted into what is constant, traced and static."""

import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from flax import linen, nnx

from jaxmed.errors import JaxmedError, lookup
from jaxmed.introspection import parameters, takes_anything
from jaxmed.models.networks.foreign import Foreign
from jaxmed.search.space import Choice, Dimension, decode
from jaxmed.training import Candidate
from jaxmed.training.candidate import OWN


class ModuleSpace:
    """Turns the module and the space that ``tune`` is given into what a trainer needs.

    A static choice is searched by its position among the options, so those may be anything.

    Attributes:
        searched: The dimensions of the space, without its constants.
        static: The names of those whose every value needs a program of its own.
    """

    def __init__(
        self, module: Callable[..., Any], space: Mapping[str, Any], static: Collection[str]
    ) -> None:
        if isinstance(module, nnx.Module | linen.Module) or not callable(module):
            raise JaxmedError("tune builds the module itself: give its class, or a function")
        self._module = module
        for name in static:
            lookup(space, name, "static dimension")
        if not takes_anything(module):
            for name in space:
                lookup(dict.fromkeys([*parameters(module), *OWN]), name, "hyperparameter")
        if shared := [name for name in space if name in OWN and name in parameters(module)]:
            raise JaxmedError(
                f"{shared[0]} is both the trainer's setting and an argument of the module:"
                " give the module's argument another name"
            )
        self._constants = {n: v for n, v in space.items() if not isinstance(v, Dimension)}
        self._options = {
            name: one.options
            for name, one in space.items()
            if isinstance(one, Choice)
            and name not in OWN
            and (name in static or not one.is_numeric)
        }
        self.searched: dict[str, Dimension] = {
            name: Choice(*range(len(one.options))) if name in self._options else one
            for name, one in space.items()
            if name not in self._constants
        }
        if not self.searched:
            raise JaxmedError(
                "the space has nothing to search: give a Real, Log, Integer or Choice"
            )
        self.static = tuple(n for n in self.searched if n in static or n in self._options)
        self._middle = self.candidate(decode(self.searched, [0] * len(self.searched))).network

    def candidate(self, values: Mapping[str, Any]) -> Candidate:
        return Candidate.of({n: v for n, v in self._constants.items() if n in OWN} | dict(values))

    def shown(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {n: self._options[n][v] if n in self._options else v for n, v in values.items()}

    def build(
        self, shape: Sequence[int], classes: int, *, rngs: nnx.Rngs, **values: Any
    ) -> Foreign:
        constants = {n: v for n, v in self._constants.items() if n not in OWN}
        return Foreign(
            self._module, shape, rngs, constants | self.shown({**self._middle, **values})
        )

    def dry_run(self, shape: Sequence[int], classes: int) -> int:
        """Trace a training pass, then one with each dimension as an array, to name any fault early.

        Return a hash of the first, which changes with any code that the module runs.
        """

        @jax.jit
        def logits(traced: Mapping[str, jax.Array]) -> jax.Array:
            network = self.build(shape, classes, **traced, rngs=nnx.Rngs(0))
            return network(jax.numpy.zeros((2, *shape)), jax.random.split(jax.random.key(0)))

        try:
            plain = logits.trace({})
        except (TypeError, ValueError) as error:
            given = self._constants | self.shown(self._middle)
            cause = str(error).partition("\n")[0]
            raise JaxmedError(
                f"the module fails on inputs of {shape} with {given}: {cause}"
            ) from error
        found: Any = getattr(plain.out_info, "shape", ())
        if len(found) != 2 or found[1] < classes:
            raise JaxmedError(f"the module must return logits [batch, {classes}], not {found}")
        for name in self._middle.keys() - self.static:
            try:
                logits.trace({name: np.float32(self._middle[name])})
            except (TypeError, ValueError, IndexError) as error:
                raise JaxmedError(
                    f"the module needs the value of {name} in Python: add it to static=,"
                    " or for a dropout rate call jaxmed.models.dropout(x, rate)"
                ) from error
        return zlib.crc32(plain.lower().as_text().encode())
