"""Images in folders: ``class/image`` or ``class/patient/image``."""

import os
from pathlib import Path

from jaxmed.data.images import SUFFIXES
from jaxmed.data.record import Record
from jaxmed.errors import JaxmedError, listing

SPLIT_NAMES = frozenset({"train", "training", "val", "valid", "validation", "test", "testing"})
SPLIT_ADVICE = "put the test images in fold 1 and all others in fold 2"


def find_images(folder: Path) -> list[Path]:
    """Return the images at any depth, sorted. Hidden files and ``__MACOSX`` are not images."""

    def refuse(error: OSError) -> None:
        raise JaxmedError(f"cannot list {error.filename}: {error.strerror}") from error

    images = []
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        paths = (Path(parent, name) for name in files if not name.startswith("."))
        images += [path for path in paths if path.suffix.lower() in SUFFIXES]
    if not images:
        raise JaxmedError(f"{folder} holds no images ({' '.join(sorted(SUFFIXES))})")
    return sorted(images)


def read_class_folders(root: Path) -> list[Record]:
    """Take the first folder below ``root`` as an image's class, and a second as its patient."""
    paths = [path.relative_to(root) for path in find_images(root)]
    if loose := [path for path in paths if len(path.parts) == 1]:
        raise JaxmedError(f"{root} has images outside any class folder: {listing(loose, 3)}")
    if splits := {part for path in paths for part in path.parts[:2] if part.lower() in SPLIT_NAMES}:
        raise JaxmedError(
            f"{root} has folders that look like a split ({listing(sorted(splits))}):"
            f" list the images in a manifest, and {SPLIT_ADVICE}"
        )
    shallow = [path for path in paths if len(path.parts) == 2]
    if 0 < len(shallow) < len(paths):
        deep = next(path for path in paths if len(path.parts) > 2)
        raise JaxmedError(
            f"{root} has some images in patient folders ({deep}) and some not ({shallow[0]})"
        )
    return [
        Record(
            root / path, path.as_posix(), path.parts[0].strip(), "" if shallow else path.parts[1]
        )
        for path in paths
    ]
