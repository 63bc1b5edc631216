"""The trainable networks, with what a population trainer must know of each."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from flax import nnx

from jaxmed.models.head import DenseHead
from jaxmed.models.layers import ACTIVATIONS
from jaxmed.models.lvm import LVM


@dataclass(frozen=True, eq=False)
class Network:
    """A module that is built as ``module(shape, classes, **hyperparameters, rngs=rngs)``.

    It is called as ``module(inputs, keys)``, with a key for each example or None, and treats each
    example alone. Its hyperparameters may arrive traced, except for the widths.

    Attributes:
        widths: The hyperparameters that set the sizes of weights. A narrow network trains as a
            wide one padded with zeros, so a unit whose weights are zero must put out zero, each
            axis must be affine in the widths, and kernels must start as ``fan_in_uniform``.
        choices: The names that a hyperparameter may take. Traced, it is a position among them.
        penalised: Whether the L2 penalty covers the weight at a path such as ``"hidden/kernel"``.
    """

    module: Callable[..., nnx.Module]
    widths: tuple[str, ...] = ()
    choices: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    penalised: Callable[[str], bool] = lambda path: path.endswith("kernel")


NETWORKS = {
    "dense-head": Network(
        DenseHead,
        widths=("units",),
        choices={"activation": tuple(ACTIVATIONS)},
        penalised=lambda path: path == "hidden/kernel",
    ),
    "lvm": Network(
        LVM,
        widths=("filters1", "filters2", "filters3", "units"),
        choices={"activation": tuple(ACTIVATIONS)},
    ),
}
