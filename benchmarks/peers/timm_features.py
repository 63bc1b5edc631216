"""Pooled features from timm: channels-last, batch norm folded in, at its best use of the cores."""

import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import timm
import torch

FOLDER = Path(sys.argv[1])
JOB = json.loads((FOLDER / "job.json").read_text())
IMAGES = torch.tensor(np.load(FOLDER / "images.npy")).permute(0, 3, 1, 2)
CORES = len(os.sched_getaffinity(0))

options = {"img_size": IMAGES.shape[-1]} if JOB["model"].startswith("vit") else {}
model = timm.create_model(JOB["model"], pretrained=True, num_classes=0, **options)
if JOB["model"].startswith("vgg"):
    model.pre_logits = torch.nn.Identity()
mean, std = (torch.tensor(model.pretrained_cfg[key])[:, None, None] for key in ("mean", "std"))
model = model.eval().to(memory_format=torch.channels_last)
with torch.no_grad():
    model = torch.jit.freeze(torch.jit.trace(model, IMAGES[:2].float(), check_trace=False))


@torch.no_grad()
def features(images: torch.Tensor) -> torch.Tensor:
    return model((images / 255 - mean) / std)


def rates(batch: int, workers: int, repeats: int) -> list[float]:
    """Time ``workers`` threads that share the cores between them."""
    results = []
    with ThreadPoolExecutor(workers, "", torch.set_num_threads, (CORES // workers,)) as pool:
        list(pool.map(features, [IMAGES[:batch]] * 2))
        for _ in range(repeats):
            began = time.perf_counter()
            list(pool.map(features, IMAGES.split(batch)))
            results.append(len(IMAGES) / (time.perf_counter() - began))
    return results


np.save(FOLDER / "features.npy", features(IMAGES[:2]).numpy())
best = max([(1, CORES), (4, CORES), (4, 1)], key=lambda layout: rates(*layout, 1))
print(json.dumps(rates(*best, JOB["repeats"])))
