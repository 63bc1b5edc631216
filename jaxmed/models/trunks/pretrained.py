"""Pretrained trunks: one record a checkpoint, and the one loader."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, ArrayLike, Float
from safetensors import SafetensorError, safe_open

from jaxmed.errors import JaxmedError, listing, lookup
from jaxmed.models.kernels.maps import Maps
from jaxmed.models.layers.population import check_side
from jaxmed.models.trunks.densenet import DenseNet121, densenet_name
from jaxmed.models.trunks.inception import InceptionV3
from jaxmed.models.trunks.mobilenet import MobileNetV2
from jaxmed.models.trunks.readings import read_levels
from jaxmed.models.trunks.resnet import ResNet, resnet_name
from jaxmed.models.trunks.vgg import VGG, vgg_name
from jaxmed.models.trunks.vit import ViT, vit_name
from jaxmed.models.weights import weight_variables

WEIGHTS_FILE = "model.safetensors"
TORCH_NAMES = {"kernel": "weight", "scale": "weight", "mean": "running_mean", "var": "running_var"}
UNUSED = re.compile(r"(classifier|fc|head|pre_logits)\.|.*\.num_batches_tracked")  # ImageNet's own.
APACHE, HALF = "Apache-2.0", (0.5, 0.5, 0.5)


class DownloadError(JaxmedError):
    """Pretrained weights that Hugging Face did not hand over."""


@dataclass(frozen=True)
class Checkpoint:
    """Where a trunk's weights come from and which input they expect.

    Attributes:
        architecture: Builds the module. Given ``rngs=None``, it leaves the weights blank.
        repository: The repository on Hugging Face that holds ``model.safetensors``.
        rename: Turns the dotted path of one of our weights into its name in the checkpoint.
        image_size: The side, in pixels, that it was trained at.
        least_size: The smallest side that it can take.
        mean: What is subtracted from RGB in [0, 1], which is then divided by ``std``.

    >>> TRUNKS["inceptionv3"].repository, TRUNKS["inceptionv3"].image_size
    ('timm/inception_v3.tv_in1k', 299)
    """

    architecture: Callable[..., nnx.Module]
    repository: str
    licence: str
    rename: Callable[[str], str] = str
    image_size: int = 224
    least_size: int = 32
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    std: tuple[float, float, float] = (0.229, 0.224, 0.225)


TRUNKS = {
    "mobilenetv2": Checkpoint(MobileNetV2, "timm/mobilenetv2_100.ra_in1k", APACHE),
    "densenet121": Checkpoint(DenseNet121, "timm/densenet121.ra_in1k", APACHE, densenet_name),
    "resnet18": Checkpoint(partial(ResNet, 18), "timm/resnet18.a1_in1k", APACHE, resnet_name),
    "resnet50": Checkpoint(partial(ResNet, 50), "timm/resnet50.a1_in1k", APACHE, resnet_name),
    "resnet152": Checkpoint(partial(ResNet, 152), "timm/resnet152.a1_in1k", APACHE, resnet_name),
    "vgg16": Checkpoint(partial(VGG, 16), "timm/vgg16.tv_in1k", "BSD-3-Clause", vgg_name),
    "vgg19": Checkpoint(partial(VGG, 19), "timm/vgg19.tv_in1k", "BSD-3-Clause", vgg_name),
    "inceptionv3": Checkpoint(
        InceptionV3,
        "timm/inception_v3.tv_in1k",
        APACHE,
        image_size=299,
        least_size=75,
        mean=HALF,
        std=HALF,
    ),
    "vit-b16": Checkpoint(
        ViT,
        "timm/vit_base_patch16_224.augreg2_in21k_ft_in1k",
        APACHE,
        vit_name,
        mean=HALF,
        std=HALF,
    ),
    "dinov2-s": Checkpoint(
        partial(ViT, 384, heads=6, patch=14, grid=37, scaled=True),
        "timm/vit_small_patch14_dinov2.lvd142m",
        APACHE,
        vit_name,
    ),
}


class Trunk(nnx.Module):
    """One of ``TRUNKS`` behind its own input normalisation: RGB in [0, 1] to features."""

    def __init__(self, name: str, *, rngs: nnx.Rngs | None) -> None:
        checkpoint = lookup(TRUNKS, name, "trunk")
        self.body: Any = checkpoint.architecture(rngs=rngs)
        self.name, self.mean, self.std = name, checkpoint.mean, checkpoint.std

    def __call__(
        self, images: Float[ArrayLike, "batch height width 3"]
    ) -> Float[Array, "batch ... feature"]:
        return self.body(self._normalise(images))

    def read(self, images: Float[ArrayLike, "batch height width 3"]) -> dict[str, Array]:
        """Return the readings of its middle layers: see ``read_levels``."""
        if not hasattr(self.body, "levels"):
            raise JaxmedError(f"{self.name} has no middle layers to read")
        return read_levels(self.body.levels(self._normalise(images)))

    def _normalise(self, images: Float[ArrayLike, "batch height width 3"]) -> Maps:
        images = jnp.asarray(images)
        check_side(self.name, images.shape[1:], TRUNKS[self.name].least_size)
        mean, std = (jnp.asarray(values, images.dtype) for values in (self.mean, self.std))
        return (images - mean) / std


def load_trunk(name: str, folder: str | Path | None = None) -> Trunk:
    """Return a network that was pretrained on ImageNet or the like, without its classifier.

    Args:
        name: A key of ``TRUNKS``.
        folder: Where to find ``<name>/model.safetensors``. By default the weights are downloaded
            from Hugging Face, once.

    Raises:
        JaxmedError: If the weights cannot be had, or a tensor is missing, surplus or misshapen.

    >>> trunk = load_trunk("resnet18")
    >>> images = np.zeros((2, 32, 32, 3), "float32")  # RGB in [0, 1].
    >>> nnx.jit(Trunk.__call__)(trunk, images).shape
    (2, 512)
    """
    checkpoint = lookup(TRUNKS, name, "trunk")
    file = _download(name) if folder is None else Path(folder, name, WEIGHTS_FILE)
    try:
        with safe_open(file, "numpy") as tensors:
            names = [key for key in tensors.offset_keys() if not UNUSED.match(key)]
            offered = {key: _channels_last(tensors.get_tensor(key)) for key in names}
    except (OSError, SafetensorError, TypeError) as error:
        raise JaxmedError(f"cannot read the weights in {file}: {error}") from error

    trunk = Trunk(name, rngs=None)
    variables = {}
    for path, variable in weight_variables(trunk.body).items():
        *layer, kind = path.split("/")
        variables[checkpoint.rename(".".join([*layer, TORCH_NAMES.get(kind, kind)]))] = variable
    faults = {
        "missing": variables.keys() - offered.keys(),
        "surplus": offered.keys() - variables.keys(),
        "misshapen": {
            key
            for key in variables.keys() & offered.keys()
            if variables[key].shape != offered[key].shape
        },
    }
    for fault, keys in faults.items():
        if keys:
            raise JaxmedError(f"{file} does not fit {name}: {fault} {listing(sorted(keys), 3)}")
    for key, variable in variables.items():
        variable.set_value(jax.device_put(offered[key]))
    return trunk


def _channels_last(tensor: np.ndarray) -> np.ndarray:
    axes = {2: (1, 0), 4: (2, 3, 1, 0)}.get(tensor.ndim, range(tensor.ndim))
    return np.ascontiguousarray(tensor.transpose(axes), np.float32)


def _download(name: str) -> Path:
    from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

    repository = TRUNKS[name].repository
    if isinstance(cached := try_to_load_from_cache(repository, WEIGHTS_FILE), str):
        return Path(cached)
    # Mirrors advise a timeout of decades, which overflows when httpcore2 2.19 opens a connection.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 24 * 3600)
    try:
        return Path(hf_hub_download(repository, WEIGHTS_FILE))
    except Exception as error:  # The hub passes on its HTTP client's own errors.
        cause = error.__cause__ or error  # It wraps a lost connection in a message about its cache.
        reason = f"{type(cause).__name__}: " + str(cause).partition("\n")[0]
        raise DownloadError(
            f"cannot download the weights of {name} ({reason}). Fetch"
            f" https://huggingface.co/{repository}/resolve/main/{WEIGHTS_FILE}, save it as"
            f" FOLDER/{name}/{WEIGHTS_FILE} and pass --weights FOLDER"
        ) from error
