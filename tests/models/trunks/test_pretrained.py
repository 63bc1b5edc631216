import json

import jax
import numpy as np
import pytest
from huggingface_hub import try_to_load_from_cache
from reference.make_trunk_features import FILE, RANDOM, pattern, random_weights
from safetensors.numpy import load_file, save_file

from jaxmed import JaxmedError
from jaxmed.models import TRUNKS, load_trunk
from jaxmed.models.layers.frozen import freeze


@pytest.mark.parametrize("name", TRUNKS)
def test_trunk_features_match_timm(name, tmp_path):
    reference, folder = np.load(FILE), None
    if name in RANDOM:
        (tmp_path / name).mkdir()
        tensors, folder = random_weights(json.loads(str(reference[f"{name} shapes"]))), tmp_path
        save_file(tensors, folder / name / "model.safetensors")
    images, expected = pattern(TRUNKS[name].image_size), reference[name]
    trunk = freeze(load_trunk(name, folder))
    features = jax.jit(lambda trunk, images: trunk(images))(trunk, images)
    assert np.abs(features - expected).max() < 1e-4 * np.abs(expected).max()
    assert np.linalg.norm(features - expected) < 1e-4 * np.linalg.norm(expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda tensors: tensors.pop("bn1.bias"), "missing bn1.bias"),
        (lambda tensors: tensors.update(extra=np.ones(1)), "surplus extra"),
        (lambda tensors: tensors.update({"bn1.bias": np.ones(1)}), "misshapen bn1.bias"),
    ],
)
def test_weights_load_strictly(change, message, tmp_path):
    load_trunk("mobilenetv2")
    tensors = load_file(
        try_to_load_from_cache(TRUNKS["mobilenetv2"].repository, "model.safetensors")
    )
    change(tensors)
    (tmp_path / "mobilenetv2").mkdir()
    save_file(tensors, tmp_path / "mobilenetv2" / "model.safetensors")
    with pytest.raises(JaxmedError, match=message):
        load_trunk("mobilenetv2", tmp_path)
