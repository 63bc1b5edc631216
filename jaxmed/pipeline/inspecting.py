"""What ``fit`` reads from some data, and what is wrong with it."""

from collections import Counter
from typing import Any

import numpy as np

from jaxmed.data import (
    Data,
    by_reason,
    examine_dataset,
    find_shortcuts,
    split_dataset,
)
from jaxmed.data.audit.announcing import data_warnings, extra_copies, split_unit, split_warnings
from jaxmed.errors import JaxmedError
from jaxmed.progress import SILENT, Progress, as_progress


def inspect(
    data: Data, *, seed: int = 0, progress: Progress | bool = SILENT, **options: Any
) -> dict[str, Any]:
    """Describe labelled images without training on them. docs/data.md lists the keys.

    Args:
        seed: Fixes the split, as in ``fit``.
        options: How to read the data, as in ``fit``.

    Example:
        >>> images = np.random.default_rng(0).integers(256, size=(20, 8, 8), dtype=np.uint8)
        >>> found = inspect(images, labels=["benign", "malignant"] * 10, groups=range(20))
        >>> found["classes"], found["faults"]
        ({'benign': 10, 'malignant': 10}, [])
    """
    dataset = examine_dataset(data, as_progress(progress), **options)
    faults, warnings, parts = [*dataset.faults], [*data_warnings(dataset)], None
    try:
        split = split_dataset(dataset, seed)
    except JaxmedError as error:
        faults.append(str(error))
    else:
        parts = {name: len(rows) for name, rows in split.parts.items()}
        warnings += split_warnings(dataset, split)
    shortcuts = find_shortcuts(dataset)
    warnings += [
        f"The {fact} alone predicts the class, so a model may learn that in place of the disease."
        for fact, shortcut in shortcuts.items()
        if shortcut.predicts
    ]
    members = {name: dataset.labels == label for label, name in enumerate(dataset.classes)}
    sides = np.array([(facts.width, facts.height) for facts in dataset.facts])
    spread = np.percentile(sides, [0, 50, 100], axis=0, method="lower").T.tolist()

    def names(sets: list[list[int]]) -> list[list[str]]:
        return [[dataset.records[image].name for image in images] for images in sets]

    return {
        "images": len(dataset),
        "classes": {name: int(rows.sum()) for name, rows in members.items()},
        "groups": len(np.unique(dataset.groups)),
        "class_groups": {name: len(np.unique(dataset.groups[m])) for name, m in members.items()},
        "largest_group": int(np.bincount(dataset.groups).max()),
        "grouped_by": dataset.grouped_by or None,
        "unit": dataset.unit,
        "readings": [*dataset.readings],
        "rows": dataset.rows,
        "split_by": split_unit(dataset),
        "split": parts,
        "sizes": dict(zip(("width", "height"), spread, strict=True)),
        "formats": dict(Counter(facts.format for facts in dataset.facts).most_common()),
        "duplicates": extra_copies(dataset),
        "duplicate_sets": names(dataset.duplicates),
        "conflicts": names(dataset.conflicts),
        "shortcuts": {fact: shortcut._asdict() for fact, shortcut in shortcuts.items()},
        "skipped": by_reason(dataset.skipped),
        "warnings": warnings,
        "faults": faults,
    }
