"""Pretrained trunks: one record a checkpoint, and the one loader."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float
from safetensors import SafetensorError
from safetensors.numpy import load_file

from jaxmed.errors import JaxmedError, listing, lookup
from jaxmed.models.convolution import Maps
from jaxmed.models.densenet import DenseNet121
from jaxmed.models.mobilenet import MobileNetV2
from jaxmed.models.weights import weight_variables

WEIGHTS_FILE = "model.safetensors"
TORCH_NAMES = {"kernel": "weight", "scale": "weight", "mean": "running_mean", "var": "running_var"}


@dataclass(frozen=True)
class Checkpoint:
    """Where a trunk's weights come from and which input they expect.

    ``layer_name`` turns the path of one of our layers into its name in the checkpoint.
    """

    architecture: Callable[..., nnx.Module]
    repository: str
    licence: str
    layer_name: Callable[[list[str]], str] = ".".join
    image_size: int = 224
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    std: tuple[float, float, float] = (0.229, 0.224, 0.225)


def _densenet_name(path: list[str]) -> str:
    match path:
        case ("blocks", block, layer, name):
            return f"features.denseblock{int(block) + 1}.denselayer{int(layer) + 1}.{name}"
        case ("transitions", block, name):
            return f"features.transition{int(block) + 1}.{name}"
    return f"features.{path[0]}"


TRUNKS = {
    "mobilenetv2": Checkpoint(MobileNetV2, "timm/mobilenetv2_100.ra_in1k", "Apache-2.0"),
    "densenet121": Checkpoint(
        DenseNet121, "timm/densenet121.ra_in1k", "Apache-2.0", _densenet_name
    ),
}


class Trunk(nnx.Module):
    """One of ``TRUNKS`` behind its own input normalisation: RGB in [0, 1] to features."""

    def __init__(self, name: str, *, rngs: nnx.Rngs | None) -> None:
        checkpoint = lookup(TRUNKS, name, "trunk")
        self.body: Any = checkpoint.architecture(rngs=rngs)
        self.name, self.mean, self.std = name, checkpoint.mean, checkpoint.std

    def __call__(self, images: Maps) -> Float[Array, "batch feature"]:
        mean, std = (jnp.asarray(values, images.dtype) for values in (self.mean, self.std))
        return self.body((images - mean) / std)


def load_trunk(name: str, folder: str | Path | None = None) -> Trunk:
    """Return the trunk ``name`` with its pretrained weights.

    They come from Hugging Face, or from ``folder/<name>/model.safetensors``. A missing, surplus
    or misshapen tensor is an error.
    """
    checkpoint = lookup(TRUNKS, name, "trunk")
    file = _download(name) if folder is None else Path(folder, name, WEIGHTS_FILE)
    try:
        tensors = load_file(file)
    except (OSError, SafetensorError) as error:
        raise JaxmedError(f"cannot read the weights in {file}: {error}") from error

    trunk = Trunk(name, rngs=None)
    variables = {}
    for path, variable in weight_variables(trunk.body).items():
        *layer, kind = path.split("/")
        variables[f"{checkpoint.layer_name(layer)}.{TORCH_NAMES.get(kind, kind)}"] = variable
    offered = {
        key: _channels_last(tensor)
        for key, tensor in tensors.items()
        if not key.startswith("classifier.") and not key.endswith(".num_batches_tracked")
    }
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
    tensor = tensor.transpose(2, 3, 1, 0) if tensor.ndim == 4 else tensor
    return np.ascontiguousarray(tensor, np.float32)


def _download(name: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    repository = TRUNKS[name].repository
    if isinstance(cached := try_to_load_from_cache(repository, WEIGHTS_FILE), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(repository, WEIGHTS_FILE))
    except OSError as error:
        raise JaxmedError(
            f"cannot download the weights of {name}: fetch https://huggingface.co/{repository}"
            f"/resolve/main/{WEIGHTS_FILE}, save it as FOLDER/{name}/{WEIGHTS_FILE}"
            " and pass --weights FOLDER"
        ) from error
