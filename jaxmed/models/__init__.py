"""Architectures as Flax NNX modules, and their pretrained weights."""

from jaxmed.models.attention_head import AttentionHead
from jaxmed.models.densenet import DenseNet121, DenseNetBC
from jaxmed.models.dpcnn import DPCNN
from jaxmed.models.fine_tuned import FineTuned
from jaxmed.models.foreign import dropout
from jaxmed.models.head import DenseHead
from jaxmed.models.inception import InceptionV3
from jaxmed.models.layers import ACTIVATIONS
from jaxmed.models.lvm import LVM
from jaxmed.models.mgwo_cnn import MGWOCNN
from jaxmed.models.mobilenet import MobileNetV2
from jaxmed.models.networks import NETWORKS, Network
from jaxmed.models.pretrained import TRUNKS, DownloadError, Trunk, load_trunk
from jaxmed.models.resnet import ResNet
from jaxmed.models.saliency import grad_cam, mark
from jaxmed.models.unet import UNet, UNetDenseNet, UNetEncoder
from jaxmed.models.vgg import VGG
from jaxmed.models.vit import ViT
from jaxmed.models.vitnet import ViTNet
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
