"""How many changed copies of real images are found, and what else is linked.

    python benchmarks/duplicates.py MANIFEST

The manifest should name the patients, and hold no duplicates of its own.
"""

import io
import sys
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageOps

from jaxmed.data import read_dataset
from jaxmed.data.images import decode

EACH = 100


def as_jpeg(image: Image.Image, quality: int) -> Image.Image:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return Image.open(file).copy()


CHANGES: dict[str, Callable[[Image.Image], Image.Image]] = {
    "JPEG, quality 75": lambda image: as_jpeg(image, 75),
    "JPEG, quality 50": lambda image: as_jpeg(image, 50),
    "half the size": lambda image: ImageOps.scale(image, 0.5),
    "stretched to 224 px": lambda image: image.resize((224, 224)),
    "mirrored": ImageOps.mirror,
    "turned a quarter": lambda image: image.rotate(90, expand=True),
    "flipped, 3/4 size, JPEG 75": lambda i: as_jpeg(ImageOps.scale(ImageOps.flip(i), 0.75), 75),
    "brighter by a fifth": lambda image: image.point(lambda level: 1.2 * level),
    "cropped by 2% a side": lambda image: ImageOps.crop(image, round(0.02 * min(image.size))),
}


def main() -> None:
    dataset = read_dataset(sys.argv[1])
    sources, count = [record.path for record in dataset.records], len(dataset)
    patients = np.array([record.group for record in dataset.records])
    picks = np.random.default_rng(0).choice(count, (len(CHANGES), EACH), replace=False)
    copies = [
        change(decode(sources[image])[0])
        for change, images in zip(CHANGES.values(), picks, strict=True)
        for image in images
    ]
    mixed = read_dataset(sources + copies, labels=np.zeros(count + len(copies)))
    found = mixed.copies[count:].reshape(picks.shape) == mixed.copies[picks]
    for name, row in zip(CHANGES, found, strict=True):
        print(f"{name}: {row.sum()} of {EACH} found")
    originals = np.append(np.arange(count), picks)
    wrong = [rows for images in mixed.duplicates if len({*(rows := originals[images])}) > 1]
    across = sum(len({*patients[rows]}) > 1 for rows in wrong)
    print(f"sets that join different images: {len(wrong)}; different patients: {across}")


if __name__ == "__main__":
    main()
