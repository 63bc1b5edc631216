"""Images a second from class folders to 224 px arrays, against ImageFolder and DataLoader.

    python benchmarks/loading.py FOLDER --torch-python PEERS/bin/python

Both sides decode, resize bicubically and deliver 8-bit RGB. Each figure is the best of three.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from peer_process import PEERS, run

from jaxmed import hardware
from jaxmed.data import read_dataset
from jaxmed.learning import Architecture
from jaxmed.learning.inputs import ImagePixels

SIZE, REPEATS, BATCH = 224, 3, 64


def seconds(work: Callable[[], object]) -> float:
    def once() -> float:
        began = time.perf_counter()
        work()
        return time.perf_counter() - began

    return min(once() for _ in range(REPEATS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--torch-python", default=sys.executable)
    arguments = parser.parse_args()
    dataset = read_dataset(arguments.folder)
    pixels, count = ImagePixels(Architecture(name="", image_size=SIZE)), len(dataset)
    cases = dataset.cases(range(count))

    def from_cache() -> None:
        rows = pixels.read(cases)
        for batch in np.array_split(np.arange(count), -(-count // BATCH)):
            rows[batch]

    with tempfile.TemporaryDirectory() as os.environ["JAXMED_CACHE"]:
        pixels.read(cases)
        times = {
            "checks and duplicates, once a run": seconds(lambda: read_dataset(arguments.folder)),
            "decode and resize, once ever": seconds(lambda: sum(1 for _ in pixels.encode(cases))),
            "an epoch from the cache": seconds(from_cache),
        }
    script = PEERS / "torch_loading.py"
    peer = run(arguments.torch_python, script, arguments.folder, SIZE, BATCH, hardware.cores())
    print(f"{count} images, {hardware.cores()} cores")
    print(f"PyTorch, every epoch ({peer['workers']} workers): {peer['rate']:.0f} images/s")
    for name, taken in times.items():
        print(f"jaxmed, {name}: {count / taken:.0f} images/s, {count / taken / peer['rate']:.2f}×")


if __name__ == "__main__":
    main()
