"""Synthetic head scans for the demo and the tests. They show no real anatomy or disease."""

import csv
from pathlib import Path

import numpy as np
from PIL import Image

CLASSES = ("healthy", "ring", "solid")
SIZE = 128


def write_phantoms(folder: Path, patients: int = 180, slices: int = 4, seed: int = 0) -> Path:
    """Draw ``slices`` images for each patient, and return the manifest that lists them."""
    (folder / "images").mkdir(parents=True, exist_ok=True)
    rows = [("path", "label", "patient", "fold")]
    for patient in range(patients):
        turn, position = divmod(patient, len(CLASSES))
        label, rng = CLASSES[position], np.random.default_rng([seed, patient])
        for number, pixels in enumerate(draw_patient(label, slices, rng)):
            name = f"images/phantom{patient:03}-{number}.png"
            Image.fromarray(pixels).save(folder / name)
            rows.append((name, label, f"phantom{patient:03}", str(turn % 4 + 1)))
    manifest = folder / "labels.csv"
    with manifest.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return manifest


def draw_patient(label: str, slices: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Return 8-bit slices that share a head, a texture and a lesion, as one patient's do.

    The lesion is a bright disc or ring. Small vessels, texture and noise appear in every class.
    """
    from scipy.ndimage import gaussian_filter

    y, x = np.mgrid[-1 : 1 : SIZE * 1j, -1 : 1 : SIZE * 1j]

    def within(distance: np.ndarray) -> np.ndarray:
        return 0.5 - 0.5 * np.tanh(distance / 0.02)

    def texture(scale: float) -> np.ndarray:
        field = gaussian_filter(rng.normal(size=(SIZE, SIZE)), scale)
        return field / field.std()

    head = np.hypot(x / rng.uniform(0.72, 0.85), y / rng.uniform(0.85, 0.95))
    tissue = rng.uniform(0.3, 0.42) + 0.03 * texture(4)
    centre, radius = rng.uniform(-0.33, 0.33, 2), rng.uniform(0.16, 0.28)
    contrast, noise = rng.uniform(0.08, 0.26), rng.uniform(0.03, 0.07)
    images = []
    for depth in np.linspace(-0.6, 0.6, slices):
        edge = np.hypot(y - centre[0], x - centre[1]) - radius * np.sqrt(1 - depth**2)
        edge += 0.012 * texture(6)
        lesion = {"solid": within(edge), "ring": within(np.abs(edge + 0.03) - 0.03)}.get(label, 0)
        vessels = sum(
            within(np.hypot(y - at[0], x - at[1]) - rng.uniform(0.02, 0.06))
            for at in rng.uniform(-0.5, 0.5, (3, 2))
        )
        brain = tissue + 0.015 * texture(2) + contrast * (lesion + vessels)
        level = head + 0.1 * depth**2
        image = brain * within(level - 0.9) + 0.8 * within(np.abs(level - 0.96) - 0.035)
        image += rng.normal(0, noise, image.shape)
        images.append(np.rint(255 * np.clip(np.abs(image), 0, 1)).astype(np.uint8))
    return images
