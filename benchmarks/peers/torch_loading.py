"""ImageFolder and DataLoader at their best number of workers, which are started beforehand."""

import json
import sys
import time

import torch
from torchvision import datasets, transforms


def rate(images: datasets.ImageFolder, batch: int, workers: int) -> float:
    loader = torch.utils.data.DataLoader(
        images, batch, num_workers=workers, persistent_workers=True
    )
    rates = []
    for _ in range(4):
        began = time.perf_counter()
        rates.append(sum(len(labels) for _, labels in loader) / (time.perf_counter() - began))
    return max(rates)


if __name__ == "__main__":
    size, batch, cores = map(int, sys.argv[2:])
    resize = transforms.Resize((size, size), transforms.InterpolationMode.BICUBIC)
    images = datasets.ImageFolder(
        sys.argv[1], transforms.Compose([resize, transforms.PILToTensor()])
    )
    best, workers = max((rate(images, batch, n), n) for n in (cores, 2 * cores))
    print(json.dumps({"rate": best, "workers": workers}))
