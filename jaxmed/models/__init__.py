"""Architectures as Flax NNX modules, and their pretrained weights."""

from jaxmed.models.layers.population import ACTIVATIONS
from jaxmed.models.networks.attention_head import AttentionHead
from jaxmed.models.networks.densenet_bc import DenseNetBC
from jaxmed.models.networks.dpcnn import DPCNN
from jaxmed.models.networks.fine_tuned import FineTuned
from jaxmed.models.networks.foreign import dropout
from jaxmed.models.networks.head import DenseHead
from jaxmed.models.networks.lvm import LVM
from jaxmed.models.networks.mgwo_cnn import MGWOCNN
from jaxmed.models.networks.registry import NETWORKS, Network
from jaxmed.models.networks.unet import UNet, UNetDenseNet, UNetEncoder
from jaxmed.models.networks.vitnet import ViTNet
from jaxmed.models.saliency import grad_cam, mark
from jaxmed.models.trunks.densenet import DenseNet121
from jaxmed.models.trunks.inception import InceptionV3
from jaxmed.models.trunks.mobilenet import MobileNetV2
from jaxmed.models.trunks.pretrained import TRUNKS, DownloadError, Trunk, load_trunk
from jaxmed.models.trunks.resnet import ResNet
from jaxmed.models.trunks.vgg import VGG
from jaxmed.models.trunks.vit import ViT
from jaxmed.models.weights import Weights, get_weights, set_weights

__all__ = [
    "ACTIVATIONS",
    "DPCNN",
    "LVM",
    "MGWOCNN",
    "NETWORKS",
    "TRUNKS",
    "VGG",
    "AttentionHead",
    "DenseHead",
    "DenseNet121",
    "DenseNetBC",
    "DownloadError",
    "FineTuned",
    "InceptionV3",
    "MobileNetV2",
    "Network",
    "ResNet",
    "Trunk",
    "UNet",
    "UNetDenseNet",
    "UNetEncoder",
    "ViT",
    "ViTNet",
    "Weights",
    "dropout",
    "get_weights",
    "grad_cam",
    "load_trunk",
    "mark",
    "set_weights",
]
