"""How ``released-0.2.0`` was written. It is a record: never rewrite the runs of a release.

With RELEASE a checkout of the commit a213dcf, and this file as it was first committed:

    PYTHONPATH=RELEASE:tests python tests/reference/make_released_runs.py

``auto/`` and ``papers/`` are run folders as ``fit`` left them, less their pages. ``images.npz``
has decoded pixels, and ``answers.json`` what that commit's code said of them.
"""

import csv
import json
import os
import shutil
import subprocess
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
from PIL import Image

import jaxmed

COMMIT = "a213dcf8cc345b6c55ed4d55904129e198a3b14f"
FOLDER = Path(__file__).resolve().with_name("released-0.2.0")
CLASSES = ("healthy", "ring", "solid")

# Every member has inner folds, so the vote's weights and temperature are fitted too.
AUTO = """
budget = "quick"
seed = 3
folds = 2
positive = ["ring", "solid"]

[members.dinov2-levels]
like = "auto/dinov2-levels"
trunk = "tiny-dinov2-s"
image_size = 32
views = 2
most_views = 1000
inner_folds = 2
fixed = { units = 8, batch_size = 16 }
space.learning_rate = { log = [3e-3, 1e-2] }
search = { population = 2 }
stages = [{ epochs = 15 }]

[members.dinov2-patches]
like = "auto/dinov2-patches"
trunk = "tiny-dinov2-s"
image_size = 32
views = 2
most_views = 1000
inner_folds = 2
fixed = { width = 8, heads = 2, learning_rate = 1e-2, batch_size = 16 }
stages = [{ epochs = 15 }]

[members.densenet121-levels]
like = "auto/densenet121-levels"
trunk = "tiny-densenet121"
image_size = 40
preprocessing = { gaussian_filter = { sigma = 0.8 }, stretch_contrast = { tail = 0.05 } }
augmentation = { shear = 0.1, flip = true, flip_vertically = true, rotation = [-10, 0, 15] }
views = 3
most_views = 1000
inner_folds = 3
fixed = { units = 8, batch_size = 16, activation = "elu" }
space.learning_rate = { log = [3e-3, 1e-2] }
search = { population = 2 }
stages = [{ epochs = 15 }]
"""

PAPERS = """
budget = "quick"
seed = 5
positive = "ring"
baselines = true

[members.frozen]
like = "vit-b16"
trunk = "tiny-vit-b16"
image_size = 32
views = 1
fixed = { units = 8, batch_size = 16, learning_rate = 1e-2, activation = "leaky_relu" }
space = {}

[members.fine-tuned]
trunk = "tiny-resnet50"
network = "fine-tuned"
image_size = 32
fixed = { trunk = "tiny-resnet50", learning_rate = 1e-2, batch_size = 16 }
stages = [{ epochs = 5, frozen = ["trunk/"] }, { epochs = 20, rate = 0.3 }]

[members.vitnet]
like = "vitnet"
trunk = "tiny-resnet50"
image_size = 32
fixed = { width = 8, heads = 2, learning_rate = 1e-2, batch_size = 16, dropout = 0.1 }
stages = [{ epochs = 10, frozen = ["bottleneck/"] }, { epochs = 10, rate = 0.3 }]

[members.densenet-hybwwoa]
like = "densenet-hybwwoa"
autoencoder = { hyperparameters = { features = 12, learning_rate = 1e-2, batch_size = 16 } }
fixed = { depths = [1, 1], growth = 2, units = [8], learning_rate = 1e-2, batch_size = 16 }
stages = [{ epochs = 40, frozen = ["encoder/"] }]

[members.mgwo-cnn]
like = "mgwo-cnn"
image_size = 16
fixed = { units = 8, batch_size = 16, kernel_size = 5, dropout = 0.1 }
space = { filters = { integer = [2, 3] }, learning_rate = { log = [3e-3, 1e-2] } }
search = { generations = 1 }
search_epochs = 1

[members.dpcnn]
like = "dpcnn"
image_size = 10
fixed = { batch_size = 16 }
stages = [{ epochs = 6 }]

[members.baseline]
like = "vit-b16"
trunk = "tiny-vit-b16"
image_size = 32
fixed = { units = 4, batch_size = 16, learning_rate = 1e-2 }
space = {}
baseline = true
"""


def draw(label, rng):
    """Return 8-bit RGB that is not square. Shape and colour both hint at the class, with noise."""
    y, x = np.mgrid[:30, :38]
    distance = np.hypot(y - rng.uniform(10, 20), x - rng.uniform(10, 28)) / rng.uniform(6, 10)
    lesion = [0 * distance, abs(distance - 0.8) < 0.25, distance < 1][label]
    tint = 0.35 + 0.1 * np.eye(3)[label] + rng.normal(0, 0.04, 3)
    waves = np.sin(rng.normal(0, 0.4) * x + rng.normal(0, 0.4) * y + rng.uniform(0, 6))
    image = tint + (rng.uniform(0.1, 0.4) * lesion + 0.08 * waves)[..., None]
    return np.rint(255 * np.clip(image + rng.normal(0, 0.02, image.shape), 0, 1)).astype(np.uint8)


def draw_patients(prefix, count, seed):
    """Return the pixels, labels and patients of two images a patient."""
    rng, owners = np.random.default_rng(seed), np.arange(count).repeat(2)
    return {
        "pixels": np.stack([draw(owner % 3, rng) for owner in owners]),
        "labels": np.array(CLASSES)[owners % 3],
        "patients": np.array([f"{prefix}{owner:02}" for owner in owners]),
    }


def write_manifest(folder, pixels, labels, patients):
    folder.mkdir(exist_ok=True)
    rows = [("path", "label", "patient")]
    for number, (image, label, patient) in enumerate(zip(pixels, labels, patients, strict=True)):
        Image.fromarray(image).save(folder / f"{number:02}.png")
        rows.append((f"{number:02}.png", label, patient))
    (folder / "labels.csv").write_text("".join(",".join(row) + "\n" for row in rows))
    return folder / "labels.csv"


def network_inputs(shape):
    """Return two inputs for a network alone. They rest on no random generator's stream."""
    steps = np.arange(2 * np.prod(shape)).reshape(2, *shape)
    return np.sin(steps * steps % 1009).astype(np.float32)


def write_trunk(name, folder):
    """Draw every tensor, the norms' statistics too, and save them as timm would."""
    from jaxmed.models.pretrained import TORCH_NAMES
    from reference.make_trunk_features import random_weights
    from safetensors.numpy import save_file

    from jaxmed.models import TRUNKS, Trunk, get_weights

    shapes = {}
    for path, array in get_weights(Trunk(name, rngs=None).body).items():
        *layer, kind = path.split("/")
        axes = {2: (1, 0), 4: (3, 2, 0, 1)}.get(array.ndim, range(array.ndim))
        key = TRUNKS[name].rename(".".join([*layer, TORCH_NAMES.get(kind, kind)]))
        shapes[key] = array.transpose(axes).shape
    tensors = random_weights(shapes)
    for key in tensors:  # Branches that are faint would let a wrong answer pass.
        tensors[key] *= 5 if key.endswith(("gamma", "bn3.weight")) else 1
    (folder / name).mkdir(parents=True)
    save_file(tensors, folder / name / "model.safetensors")


def read_rows(file):
    return list(csv.DictReader(file.read_text().splitlines()))


def answers(run, pixels, manifest):
    from jaxmed.pipeline.predicting import write_predictions

    classifier, out = jaxmed.load(run), Path(f"{run.name}-answers")
    for name, votes in classifier.ensemble_.votes([*pixels]).items():
        assert np.ptp(votes, axis=0).max() > 0.3, f"{name} hardly tells the images apart"
        assert (votes.max(axis=1) < 0.95).sum() >= 3, f"{name} is too sure to show a fault"
    metrics = jaxmed.evaluate(run, manifest, out=out)
    calls = {}
    for unit in ("image", "patient"):
        write_predictions(run, [manifest], out / f"{unit}.csv", by_patient=unit == "patient")
        calls[unit] = [row["positive"] == "True" for row in read_rows(out / f"{unit}.csv")]
        assert len({*calls[unit]}) == 2
    networks = {}
    for name, model in classifier.members.items():
        inputs = network_inputs(shape := model.blueprint.shape)
        networks[name] = {"shape": shape, "logits": [n(inputs).tolist() for n in model.networks]}
    return {
        "probabilities": classifier.predict_proba(pixels).tolist(),
        "positive": calls,
        "operating_point": vars(classifier.operating_point),
        "networks": networks,
        "evaluation": {
            "left_out": metrics["left_out"],
            "confusion": metrics["confusion"],
            "positive_confusion": metrics["operating_point"]["confusion"],
            "brier": {name: own["brier"] for name, own in metrics["members"].items()},
        },
    }


def main():
    from tiny_trunks import TINY_TRUNKS

    git = ["git", "-C", Path(jaxmed.__file__).parent]
    assert subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip() == COMMIT
    assert not subprocess.check_output([*git, "status", "--porcelain", "."])
    FOLDER.mkdir()
    jaxmed.models.TRUNKS.update(TINY_TRUNKS)
    for name in TINY_TRUNKS:
        write_trunk(name, Path("weights"))
    study = draw_patients("study", 36, seed=0)
    manifest = write_manifest(Path("study"), **study)
    for name, config in {"auto": AUTO, "papers": PAPERS}.items():
        Path("config.toml").write_text(config)
        jaxmed.fit(manifest, config="config.toml", weights="weights", out=name)
        run = shutil.copytree(
            name, FOLDER / name, ignore=shutil.ignore_patterns("*.html", "figures")
        )
        (run / "model" / "commit_success.txt").write_text("")  # Orbax notes the local path here.

    # The last patient has one new image and one that both runs were fitted on.
    images = draw_patients("new", 7, seed=1)
    fitted_on = [row["split"] for row in read_rows(FOLDER / "papers" / "split.csv")].index("train")
    images["pixels"][-1] = study["pixels"][fitted_on]
    images["labels"][-2:] = study["labels"][fitted_on]
    np.savez_compressed(FOLDER / "images.npz", **images)
    manifest = write_manifest(Path("new"), **images)
    found = {
        name: answers(FOLDER / name, images["pixels"], manifest) for name in ("auto", "papers")
    }
    (FOLDER / "answers.json").write_text(json.dumps(found, indent=1) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["JAXMED_CACHE"] = str(Path(scratch, "cache"))
        main()
