"""A user's own Flax module, NNX or linen, in the form that the population trainer calls."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import Any

import jax
import jax.numpy as jnp
from flax import linen, nnx, traverse_util
from jaxtyping import Array, ArrayLike

from jaxmed.errors import JaxmedError
from jaxmed.introspection import parameters
from jaxmed.models.layers.norms import BatchMask
from jaxmed.models.layers.population import Dropout, ExampleKeys, Logits

# The usual names of a call's flag, each with its value in training.
FLAGS = {"train": True, "training": True, "is_training": True, "deterministic": False}

_draws: ContextVar[tuple[ExampleKeys, Iterator[int]]] = ContextVar("draws")


def dropout(x: Array, rate: ArrayLike) -> Array:
    """Dropout for a module that ``jaxmed.tune`` trains. Unlike Flax's, its rate may be traced.

    So candidates that differ only in their rate share one compiled program. It needs no key and no
    flag: within a training step it zeroes the share ``rate`` of ``x``, whose first axis is the
    batch, and scales up the rest. Anywhere else it does nothing.

    >>> dropout(jnp.ones((1, 3)), rate=0.5).tolist()
    [[1.0, 1.0, 1.0]]
    """
    keys, calls = _draws.get((None, itertools.count()))
    return Dropout(rate)(x, keys, stream=next(calls))


class Foreign(nnx.Module):
    """Holds what ``build(**hyperparameters)`` returns. ``build`` gets ``rngs`` if it takes them."""

    def __init__(
        self,
        build: Callable[..., Any],
        shape: Sequence[int],
        rngs: nnx.Rngs,
        hyperparameters: Mapping[str, Any],
    ) -> None:
        own = {"rngs": rngs} if "rngs" in parameters(build) else {}
        module = build(**hyperparameters, **own)
        if not isinstance(module, nnx.Module | linen.Module):
            raise JaxmedError(f"tune needs a Flax module, and {build} gave {type(module)}")
        self.inner: Any = (
            nnx.clone(module) if isinstance(module, nnx.Module) else Linen(module, shape, rngs)
        )

    def __call__(self, x: Array, keys: ExampleKeys = None, real: BatchMask = None) -> Logits:
        token = _draws.set((keys, itertools.count()))
        try:
            if isinstance(self.inner, Linen):
                return self.inner(x, keys)
            self.inner.eval() if keys is None else self.inner.train()
            streams = (node for _, node in nnx.iter_graph(self) if isinstance(node, nnx.RngKey))
            for number, stream in enumerate(streams if keys is not None else ()):
                stream.set_value(jax.random.fold_in(keys[0], number))  # type: ignore[index]
            flags = _flags(self.inner, keys is not None)
            if "rngs" in parameters(self.inner.__call__):
                flags["rngs"] = nnx.Rngs(0 if keys is None else keys[0])
            return self.inner(x, **flags)
        finally:
            _draws.reset(token)

    def unwrap(self) -> Any:
        """Return an NNX module in evaluation mode, or a linen module bound to its variables."""
        if isinstance(self.inner, Linen):
            return self.inner.definition().bind(self.inner.variables())
        self.inner.eval()
        return self.inner


class Linen(nnx.Module):
    """A linen module's ``params`` train. Its other collections are kept as statistics."""

    def __init__(self, module: linen.Module, shape: Sequence[int], rngs: nnx.Rngs) -> None:
        example = jnp.zeros((1, *shape), jnp.float32)
        keys = {"params": rngs.params(), "dropout": rngs.params()}
        kept = linen.DenyList(["intermediates", "losses"])
        variables = linen.meta.unbox(
            module.init(keys, example, mutable=kept, **_flags(module, False))
        )
        self.definition = lambda: module  # NNX must not look inside: its fields may be traced.
        flat = traverse_util.flatten_dict(variables)
        self.paths = tuple(flat)
        self.stored = nnx.Dict(
            {
                "/".join(path): (nnx.Param if path[0] == "params" else nnx.BatchStat)(value)
                for path, value in flat.items()
            }
        )

    def __call__(self, x: Array, keys: ExampleKeys) -> Logits:
        module, variables = self.definition(), self.variables()
        if keys is None:
            return module.apply(variables, x, **_flags(module, False))  # type: ignore[return-value]
        mutable, rngs = [name for name in variables if name != "params"], {"dropout": keys[0]}
        logits, changed = module.apply(
            variables, x, **_flags(module, True), rngs=rngs, mutable=mutable
        )
        for path, value in traverse_util.flatten_dict(changed, sep="/").items():
            self.stored[path].set_value(value)
        return logits

    def variables(self) -> dict[str, Any]:
        flat = {path: self.stored["/".join(path)].get_value() for path in self.paths}
        return traverse_util.unflatten_dict(flat)


def _flags(module: Any, training: bool) -> dict[str, Any]:
    taken = parameters(module.__call__)
    return {name: value == training for name, value in FLAGS.items() if name in taken}
