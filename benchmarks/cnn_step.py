"""One training step of a 32-64-128 CNN at 64 px and batch 32, beside PyTorch.

    python benchmarks/cnn_step.py --peers PYTHON

Both sides start from the same weights and take the same batches, with Adam and without dropout.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

import jax
import numpy as np
from flax import nnx
from peer_process import PEERS, ratio, run, spread

from jaxmed import hardware
from jaxmed.models import LVM, NETWORKS, get_weights
from jaxmed.training import Candidate, Examples, Stage, Trainer, draw_epoch

STEPS, BATCH, CLASSES, REPEATS = 30, 32, 3, 5
NETWORK = {"filters1": 32, "filters2": 64, "filters3": 128, "units": 128, "dropout": 0.0}


def main(peers: str) -> None:
    key, labels = jax.random.key(0), np.arange(STEPS * BATCH) % CLASSES
    noise = np.random.default_rng(0).integers(240, size=(len(labels), 1, 64, 64, 3))
    images = (noise + 4 * labels[:, None, None, None, None]).astype(np.uint8)
    training, held = Examples(images, labels), Examples(images[:1], labels[:1])
    candidate = Candidate(1e-4, batch_size=BATCH, network=NETWORK)
    trainer = Trainer(NETWORKS["lvm"], training, held, CLASSES, candidate, key=key)

    def milliseconds(candidates: int) -> float:
        began = time.perf_counter()
        trainer.score([candidate] * candidates, Stage(1))
        return 1000 * (time.perf_counter() - began) / (STEPS * candidates)

    print(f"first call, with compiling: {milliseconds(1) * STEPS / 1000:.1f} s")
    layouts = {"one candidate": 1, "a candidate on each core": hardware.cores()}
    ours = {name: [milliseconds(n) for _ in range(REPEATS)] for name, n in layouts.items()}
    with tempfile.TemporaryDirectory() as scratch:
        order, folder = draw_epoch(training, key, 0).images, Path(scratch)
        weights = get_weights(LVM(images.shape[2:], CLASSES, **NETWORK, rngs=nnx.Rngs(key)))
        inputs = np.asarray(trainer.preparation(images[order, 0]))
        np.savez(folder / "arrays.npz", inputs=inputs, labels=labels[order], **weights)
        job = {"batch": BATCH, "rate": candidate.learning_rate, "repeats": REPEATS}
        (folder / "job.json").write_text(json.dumps(job))
        theirs = run(peers, PEERS / "torch_cnn.py", folder)
    for name, times in ours.items():
        print(
            f"{name}: jaxmed {spread(times)}, PyTorch {spread(theirs[name])} ms,"
            f" ratio {ratio(theirs[name], times)}"
        )
    loss = trainer.score([candidate], Stage(1))[0].history[0].training_loss
    print(f"mean training loss: jaxmed {loss:.4f}, PyTorch {theirs['loss']:.4f}")
    if not abs(loss / theirs["loss"] - 1) < 0.02:
        sys.exit("the two sides did not train the same network")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", required=True, help="the Python of the peers' environment")
    main(parser.parse_args().peers)
