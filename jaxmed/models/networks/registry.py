"""The trainable networks, with what a population trainer must know of each."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from flax import nnx

from jaxmed.models.layers.population import ACTIVATIONS
from jaxmed.models.networks.attention_head import AttentionHead
from jaxmed.models.networks.densenet_bc import DenseNetBC
from jaxmed.models.networks.dpcnn import DPCNN
from jaxmed.models.networks.fine_tuned import FineTuned
from jaxmed.models.networks.head import DenseHead
from jaxmed.models.networks.lvm import LVM
from jaxmed.models.networks.mgwo_cnn import MGWOCNN
from jaxmed.models.networks.unet import UNet, UNetDenseNet
from jaxmed.models.networks.vitnet import ViTNet
from jaxmed.models.trunks.pretrained import Trunk
from jaxmed.models.weights import Weights, get_weights

Division = tuple[Trunk | None, Weights]


@dataclass(frozen=True, eq=False)
class Network:
    """A module that is built as ``module(shape, classes, **hyperparameters, rngs=rngs)``.

    It is called as ``module(inputs, keys)``, with a key for each example in training and None at
    prediction. Its hyperparameters may arrive traced, except for the widths and the static ones.

    Attributes:
        widths: The hyperparameters that set the sizes of weights. A narrow network trains as a
            wide one padded with zeros, so a unit whose weights are zero must put out zero, each
            axis must be affine in the widths, and kernels must be drawn by index with a variance
            in proportion to 1 / fan-in.
        windows: Those of the widths that are odd kernel sizes. Their padding would get a
            gradient, so the module is also given ``true_<name>``, and masks the rest.
        static: The hyperparameters that need a program for each value.
        choices: The names that a hyperparameter may take. Traced, it is a position among them.
        penalised: Whether the L2 penalty covers the weight at a path such as ``"hidden/kernel"``.
        batch_norm: Whether examples affect each other. If so a batch goes through whole, and a
            third argument says which of its rows are real.
        foreign: Whether it is a user's own, with Flax's layers. Its batches are never enlarged.
        reconstructs: Whether it learns to put out its input, by squared error, and not a class.
        standardised: Whether its inputs are standardised. Pretrained layers take theirs raw.
        divide: Takes a trunk apart, in place, into what stays frozen and the network's own
            starting weights.

    >>> network = Network(DenseHead, widths=("units",))
    >>> head = network.module((20,), 3, units=8, rngs=nnx.Rngs(0))
    >>> head.hidden.kernel.shape
    (20, 8)
    """

    module: Callable[..., nnx.Module]
    widths: tuple[str, ...] = ()
    windows: tuple[str, ...] = ()
    static: tuple[str, ...] = ()
    choices: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    penalised: Callable[[str], bool] = lambda path: path.endswith("kernel")
    batch_norm: bool = False
    foreign: bool = False
    reconstructs: bool = False
    standardised: bool = True
    divide: Callable[[Trunk], Division] = lambda trunk: (trunk, {})


DENSENET = ("depths", "growth", "units")

NETWORKS = {
    "dense-head": Network(
        DenseHead,
        widths=("units",),
        choices={"activation": tuple(ACTIVATIONS)},
        penalised=lambda path: path == "hidden/kernel",
    ),
    "attention-head": Network(AttentionHead, static=("width", "heads")),
    "lvm": Network(
        LVM,
        widths=("filters1", "filters2", "filters3", "units"),
        choices={"activation": tuple(ACTIVATIONS)},
    ),
    "mgwo-cnn": Network(
        MGWOCNN,
        widths=("filters", "kernel_size"),
        windows=("kernel_size",),
        static=("units",),
        batch_norm=True,
    ),
    "dpcnn": Network(DPCNN),
    "vitnet": Network(
        ViTNet,
        static=("width", "depth", "heads"),
        standardised=False,
        divide=lambda trunk: (trunk, get_weights(trunk.body.cut(), under="bottleneck/")),
    ),
    "fine-tuned": Network(
        FineTuned,
        static=("trunk",),
        standardised=False,
        divide=lambda trunk: (None, get_weights(trunk, under="trunk/")),
    ),
    "unet": Network(UNet, static=("features",), reconstructs=True),
    "densenet-bc": Network(DenseNetBC, static=DENSENET, batch_norm=True),
    "unet-densenet": Network(UNetDenseNet, static=("features", "kept", *DENSENET), batch_norm=True),
}
