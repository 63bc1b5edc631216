"""The paper's way: Keras runs the frozen trunk at every step of every candidate.

Times one warm epoch and one validation pass for each batch size. Keras is spared reading the
images, augmenting them, building and tracing. Its weights are random, which costs the same.
"""

import json
import sys
import time
from pathlib import Path

import keras
import numpy as np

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
        for rows in [2 * size + 1, None]:  # The first round only warms up.
            began = time.perf_counter()
            model.fit(*(part[:rows] for part in training), batch_size=size, verbose=0)
            trained = time.perf_counter()
            model.evaluate(*validation, batch_size=16, verbose=0)
            seconds[size] = job["epochs"] * (trained - began) + time.perf_counter() - trained
    print(json.dumps({"seconds": sum(seconds[one["batch_size"]] for one in candidates)}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
