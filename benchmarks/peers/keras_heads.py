"""The paper's way: Keras runs the frozen trunk at every step of every candidate.

Times part of a warm epoch and of a validation pass for each batch size, and scales them. Keras is
spared reading, augmenting, building and tracing. Its weights are random, which costs the same.
"""

import json
import sys
import time
from pathlib import Path

import keras
import numpy as np

TRAINED, VALIDATED = 256, 32
TRUNKS = {
    "mobilenetv2": keras.applications.MobileNetV2,
    "densenet121": keras.applications.DenseNet121,
}


def main(folder: Path) -> None:
    job = json.loads((folder / "job.json").read_text())
    with np.load(folder / "pixels.npz") as data:
        training = data["training"][:, 0] / np.float32(255), data["training_labels"]
        validation = data["validation"][:, 0] / np.float32(255), data["validation_labels"]
    trunk = TRUNKS[job["trunk"]](
        include_top=False, weights=None, input_shape=(224, 224, 3), pooling="avg"
    )
    trunk.trainable = False
    candidates = [one for generation in job["searched"] for one in generation]
    seconds = {}
    for size, candidate in {one["batch_size"]: one for one in candidates}.items():
        penalty = keras.regularizers.L2(candidate["l2"])
        model = keras.Sequential(
            [
                trunk,
                keras.layers.Dense(
                    candidate["units"], candidate["activation"], kernel_regularizer=penalty
                ),
                keras.layers.Dropout(candidate["dropout"]),
                keras.layers.Dense(job["classes"], "softmax"),
            ]
        )
        model.compile(candidate["optimizer"], "sparse_categorical_crossentropy")
        seconds[size] = []
        for _ in range(3):  # The first round only warms up.
            began = time.perf_counter()
            model.fit(*(part[:TRAINED] for part in training), batch_size=size, verbose=0)
            trained = time.perf_counter()
            model.evaluate(*(part[:VALIDATED] for part in validation), batch_size=16, verbose=0)
            epoch = (trained - began) * len(training[1]) / TRAINED
            check = (time.perf_counter() - trained) * len(validation[1]) / VALIDATED
            seconds[size].append(job["epochs"] * epoch + check)
    totals = np.sum([seconds[one["batch_size"]][1:] for one in candidates], axis=0)
    print(json.dumps({"seconds": totals.tolist()}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
