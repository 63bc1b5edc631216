"""Time whole commands, each in a new process, with their peak memory.

    python benchmarks/commands.py DATA recipes|using|growth [--recipes A B] [--manifest FILE]

recipes: fit each recipe from an empty cache.
using: the other commands, on brain MRI, with a run of each recipe on phantoms.
growth: one search on generated images, then with ten times the images, then the population.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from jaxmed.data import write_phantoms

GROWING = """
[members.lvm]
like = "woaenet/lvm"
image_size = 32
fixed = { filters1 = 16, filters2 = 32, filters3 = 64, units = 64, batch_size = 32 }
search = { generations = 2, prunes = false }
search_epochs = 5
stages = [{ epochs = 10 }]
"""


def timed(name: str, *arguments: object) -> None:
    began, command = time.perf_counter(), [sys.executable, *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as log:
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=log, stderr=log).pid, 0)
        if status:
            log.seek(0)
            sys.exit(log.read())
    seconds = time.perf_counter() - began
    print(f"{name}: {seconds:.2f} s, {usage.ru_maxrss / 1e6:.1f} GB", flush=True)


def jaxmed(name: str, *arguments: object) -> None:
    timed(name, "-m", "jaxmed", *arguments)


def recipes(given: argparse.Namespace, scratch: Path) -> None:
    for recipe in given.recipes:
        os.environ["JAXMED_CACHE"] = str(scratch / f"cache-{recipe}")
        run = scratch / recipe
        jaxmed(
            recipe, "fit", given.data / given.manifest, "--recipe", *recipe.split(), "--out", run
        )
        print(f"  accuracy {json.loads((run / 'metrics.json').read_text())['accuracy']:.1%}")


def using(given: argparse.Namespace, scratch: Path) -> None:
    os.environ["JAXMED_CACHE"] = str(scratch / "cache")
    manifest, phantoms = given.data / "brain-mri" / "labels.csv", write_phantoms(scratch, 24, 2)
    image = min(manifest.parent.rglob("*.jpg"))
    jaxmed("--help", "--help")
    jaxmed("inspect", "inspect", manifest)
    timed("inspect, from Python", "-c", f"import jaxmed; jaxmed.inspect({str(manifest)!r})")
    for recipe in given.recipes:
        run = scratch / recipe
        jaxmed(f"{recipe}: fit 48 phantoms", "fit", phantoms, "--recipe", recipe, "--out", run)
        for turn in ("first", "second"):
            jaxmed(f"{recipe}: {turn} predict of one image", "predict", run, image)
        code = f"import jaxmed; jaxmed.load({str(run)!r}).predict({str(image)!r})"
        timed(f"{recipe}: the same from Python", "-c", code)
        jaxmed(f"{recipe}: predict 3,064 images", "predict", run, manifest)
        jaxmed(f"{recipe}: report", "report", run, "--out", scratch / "report.html")
    ours = "woa,gwo,mgwo,wwo,hybwwoa,mfo,mvo,hho"
    jaxmed("compare", "compare", "--optimizers", ours, "--out", scratch / "comparison")
    jaxmed(
        "and one more", "compare", "--optimizers", f"{ours},pso", "--out", scratch / "comparison"
    )


def growth(given: argparse.Namespace, scratch: Path) -> None:
    (scratch / "recipe.toml").write_text(GROWING)
    for count, population in [(1000, 4), (10_000, 4), (1000, 40)]:
        name, labels = f"{count} images, population {population}", np.arange(count) % 3
        noise = np.random.default_rng(0).integers(200, size=(count, 32, 32, 3))
        images = (noise + 5 * labels[:, None, None, None]).astype(np.uint8)
        np.savez(scratch / "images.npz", images=images, labels=labels)
        os.environ["JAXMED_CACHE"] = str(scratch / f"cache {name}")
        options = "--config", scratch / "recipe.toml", "--population", population
        jaxmed(name, "fit", scratch / "images.npz", *options, "--out", scratch / name)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (recipes, using, growth)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder with herlev/ and brain-mri/")
    parser.add_argument("part", choices=parts)
    parser.add_argument("--recipes", nargs="+", default=["woaenet"])
    parser.add_argument("--manifest", default="herlev/seven-class.csv")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        parts[arguments.part](arguments, Path(folder))
