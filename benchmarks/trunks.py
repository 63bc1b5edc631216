"""Trunk features a second, beside timm.

    python benchmarks/trunks.py --peers PYTHON [--trunks A,B]

Both sides turn the same 8-bit images, already in memory, into pooled float32 features.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from peer_process import PEERS, ratio, run, spread

from jaxmed.data import Case
from jaxmed.learning import Architecture
from jaxmed.learning.inputs import TrunkFeatures
from jaxmed.models import TRUNKS, DownloadError, load_trunk

REPEATS, SECONDS = 3, 1.0


def measure(name: str, peers: str, folder: Path) -> float:
    size = TRUNKS[name].image_size
    encoder = TrunkFeatures(Architecture(name=name, image_size=size), load_trunk(name))
    images = np.random.default_rng(0).integers(256, size=(256, size, size, 3), dtype=np.uint8)

    def encode(count: int) -> tuple[np.ndarray, float]:
        cases, began = [Case((image,)) for image in images[:count]], time.perf_counter()
        return np.concatenate([*encoder.encode(cases)]), time.perf_counter() - began

    _, cold = encode(1)
    count = 8 * int(np.clip(SECONDS / encode(8)[1], 1, len(images) // 8))
    ours = [count / encode(count)[1] for _ in range(REPEATS)]
    np.save(folder / "images.npy", images[:count])
    job = {"model": TRUNKS[name].repository.removeprefix("timm/"), "repeats": REPEATS}
    (folder / "job.json").write_text(json.dumps(job))
    theirs = run(peers, PEERS / "timm_features.py", folder)
    expected = np.load(folder / "features.npy")
    error = np.linalg.norm(encode(len(expected))[0] - expected) / np.linalg.norm(expected)
    print(
        f"{name}: jaxmed {spread(ours)} after {cold:.1f} s of compiling, timm {spread(theirs)}"
        f" images/s, ratio {ratio(ours, theirs)}, relative error {error:.0e}",
        flush=True,
    )
    if not error < 1e-4:
        sys.exit("the two sides did not compute the same features")
    return statistics.median(ours) / statistics.median(theirs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", required=True, help="the Python of the peers' environment")
    parser.add_argument("--trunks", default=",".join(TRUNKS))
    options, ratios = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        for trunk in options.trunks.split(","):
            try:
                ratios.append(measure(trunk, options.peers, Path(scratch)))
            except DownloadError:
                print(f"{trunk}: its weights cannot be downloaded")
    print(f"geometric mean of {len(ratios)} ratios: {statistics.geometric_mean(ratios):.2f}")
