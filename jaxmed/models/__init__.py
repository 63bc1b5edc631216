"""Architectures as Flax NNX modules, and their pretrained weights."""

from jaxmed.models.densenet import DenseNet121
from jaxmed.models.head import DenseHead
from jaxmed.models.layers import ACTIVATIONS
from jaxmed.models.lvm import LVM
from jaxmed.models.mobilenet import MobileNetV2
from jaxmed.models.networks import NETWORKS, Network
from jaxmed.models.pretrained import TRUNKS, Trunk, load_trunk
from jaxmed.models.weights import Weights, get_weights, set_weights

__all__ = [
    "ACTIVATIONS",
    "LVM",
    "NETWORKS",
    "TRUNKS",
    "DenseHead",
    "DenseNet121",
    "MobileNetV2",
    "Network",
    "Trunk",
    "Weights",
    "get_weights",
    "load_trunk",
    "set_weights",
]
