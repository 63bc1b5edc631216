"""Write timm's features for a fixed pattern, so that the tests need no PyTorch.

Run it in the peers' environment (see docs/performance.md). The two largest members of their
families get seeded random weights, which spares the tests 800 MB of downloads.
"""

import json
from pathlib import Path

import numpy as np

FILE = Path(__file__).with_name("trunk_features.npz")
MODELS = {
    "mobilenetv2": "mobilenetv2_100.ra_in1k",
    "densenet121": "densenet121.ra_in1k",
    "resnet18": "resnet18.a1_in1k",
    "resnet50": "resnet50.a1_in1k",
    "resnet152": "resnet152.a1_in1k",
    "vgg16": "vgg16.tv_in1k",
    "vgg19": "vgg19.tv_in1k",
    "inceptionv3": "inception_v3.tv_in1k",
    "vit-b16": "vit_base_patch16_224.augreg2_in21k_ft_in1k",
    "dinov2-s": "vit_small_patch14_dinov2.lvd142m",
}
RANDOM = ("resnet152", "vgg19")


def pattern(size):
    """Return two RGB images in [0, 1], with no symmetry that could hide a flipped axis."""
    image, y, x, channel = np.ogrid[1:3, :size, :size, 1:4]
    waves = np.sin(x * image / 9 + channel) * np.cos(y * channel / 17 + x * y / 3000)
    grain = (x * 7 + y * y * 13 + channel * 5) % 11 / 11
    return (0.4 + 0.4 * waves + 0.2 * grain).astype(np.float32)


def random_weights(shapes):
    """Draw a tensor for each of timm's names, at scales that keep a deep network's signal alive."""
    rng, tensors = np.random.default_rng(0), {}
    for name, shape in shapes.items():
        spread = 2 * rng.random(shape, np.float32) - 1
        if len(shape) > 1:
            tensors[name] = spread * float(6 / np.prod(shape[1:])) ** 0.5
        elif name.endswith(("weight", "running_var")):
            tensors[name] = (1 + spread / 4) * (0.1 if name.endswith("bn3.weight") else 1)
        else:
            tensors[name] = np.asarray(spread / 10)
    return tensors


if __name__ == "__main__":
    import timm
    import torch

    arrays = {}
    for name, model_name in MODELS.items():
        options = {"img_size": 224} if name == "dinov2-s" else {}
        model = timm.create_model(model_name, name not in RANDOM, num_classes=0, **options).eval()
        if name.startswith("vgg"):
            model.pre_logits = torch.nn.Identity()
        if name in RANDOM:
            shapes = {key: list(tensor.shape) for key, tensor in model.state_dict().items()}
            model.load_state_dict({k: torch.tensor(w) for k, w in random_weights(shapes).items()})
            arrays[f"{name} shapes"] = json.dumps(shapes)
        pixels, config = pattern(299 if name == "inceptionv3" else 224), model.pretrained_cfg
        images = torch.tensor((pixels - config["mean"]) / config["std"]).float()
        with torch.no_grad():
            arrays[name] = model(images.permute(0, 3, 1, 2)).numpy()
        print(name, config["license"], arrays[name].shape, abs(arrays[name]).max())
    np.savez_compressed(FILE, **arrays)
