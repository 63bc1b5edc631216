"""Write timm's features for a fixed pattern, so that the tests need no PyTorch.

Run it in the peers' environment (see benchmarks/README.md).
"""

from pathlib import Path

import numpy as np

FILE = Path(__file__).with_name("trunk_features.npz")
MODELS = {"mobilenetv2": "mobilenetv2_100.ra_in1k", "densenet121": "densenet121.ra_in1k"}


def pattern():
    """Return two RGB images in [0, 1], with no symmetry that could hide a flipped axis."""
    image, y, x, channel = np.ogrid[1:3, :224, :224, 1:4]
    waves = np.sin(x * image / 9 + channel) * np.cos(y * channel / 17 + x * y / 3000)
    grain = (x * 7 + y * y * 13 + channel * 5) % 11 / 11
    return (0.4 + 0.4 * waves + 0.2 * grain).astype(np.float32)


if __name__ == "__main__":
    import timm
    import torch

    features = {}
    for name, model_name in MODELS.items():
        model = timm.create_model(f"hf_hub:timm/{model_name}", pretrained=True, num_classes=0)
        images = (pattern() - model.pretrained_cfg["mean"]) / model.pretrained_cfg["std"]
        with torch.no_grad():
            features[name] = model.eval()(torch.tensor(images).float().permute(0, 3, 1, 2)).numpy()
    np.savez_compressed(FILE, **features)
