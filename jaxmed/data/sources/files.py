"""Which files hold images, and which images each holds."""

import bisect
import filecmp
import os
from collections import Counter
from dataclasses import replace
from pathlib import Path, PurePosixPath

from jaxmed.data.formats import dicom, matlab, pictures, unsupported
from jaxmed.data.record import Listing, NoImage, Omission, Record, cause
from jaxmed.data.sources import spreadsheets
from jaxmed.data.sources.masks import is_mask_folder
from jaxmed.errors import JaxmedError

SYSTEM_NAMES = frozenset({"__macosx", "thumbs.db", "desktop.ini", "@eadir"})
SHEET = "a sheet that is not used"


def find_files(folder: Path) -> Listing:
    """List the files at any depth, by relative path, apart from a system's own and `masks/`."""

    def refuse(error: OSError) -> None:
        raise JaxmedError(f"cannot list {error.filename}: {error.strerror}") from error

    found = Listing()
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        here = Path(parent)
        prefix = "".join(f"{part}/" for part in here.relative_to(folder).parts)
        reasons = _objections(here, folders, files)
        folders[:] = [name for name in folders if name not in reasons]
        found.records += [Record(here / n, prefix + n) for n in files if n not in reasons]
        found.skipped += [Omission(prefix + name, why) for name, why in reasons.items()]
    found.records.sort(key=lambda record: record.name.split("/"))
    found.skipped.sort()
    cells = (record for record in found.records if "CROPPED/" in record.name)
    cropped = {path.parent for path in map(_folder, cells) if path.name == "CROPPED"}
    found.skip(
        "a whole image, whose cells are in CROPPED",
        lambda record: cropped and _folder(record) in cropped and _is_picture(record.name),
    )
    return found


def open_files(files: Listing, *, training: bool, named: bool) -> Listing:
    """Replace each file by the images in it. One that the user ``named`` must have some."""
    found = replace(files, records=[])
    for record in files.records:
        try:
            images, objection = _open_file(record, training)
        except Exception as error:  # Each library has errors of its own.
            found.unreadable.append(Omission(record.name, cause(error)))
            continue
        found.records += images
        is_fault = named and objection in unsupported.REASONS
        if objection and named and not (training or is_fault):
            found.records.append(record._replace(path=NoImage(Path(str(record.path)), objection)))
        elif objection:
            (found.unreadable if is_fault else found.skipped).append(
                Omission(record.name, objection)
            )
    return found


def skip_nested_copies(found: Listing) -> None:
    """Skip a folder that repeats all that lies beside it, as many downloads have."""
    sizes = Counter[str]()
    for home, count in Counter(r.name.rpartition("/")[0] for r in found.records).items():
        parts = home.split("/") if home else []
        for depth in range(len(parts) + 1):
            sizes["".join(f"{part}/" for part in parts[:depth])] += count
    files = {record.name: record.path for record in found.records}
    names = sorted(files)

    def is_copy(name: str, original: str) -> bool:
        one, other = files[name], files.get(original)
        if not (isinstance(one, Path) and isinstance(other, Path)):
            return False
        try:
            return filecmp.cmp(one, other, shallow=False)
        except OSError:  # The survey will name it, with its cause.
            return False

    copies = set[str]()
    for folder, size in sizes.items():
        parent = folder[: folder.rfind("/", 0, -1) + 1]
        if 2 * size == sizes[parent]:
            start = bisect.bisect_left(names, folder)
            inside = names[start : start + size]
            if all(is_copy(name, parent + name.removeprefix(folder)) for name in inside):
                copies.update(inside)
    if copies:
        found.skip("a second copy of the folders beside it", lambda record: record.name in copies)


def _open_file(record: Record, training: bool) -> tuple[list[Record], str]:
    """Return a file's images, or else why it has none."""
    file = record.path
    if not isinstance(file, Path) or _is_picture(file.name):
        return [record], ""
    if file.exists() and not file.is_file():  # Opening a pipe would wait for ever.
        return [], unsupported.NOT_AN_IMAGE
    if file.suffix.lower() == ".mat":
        image = matlab.read_slice(record, file)
        return ([image], "") if image else ([], unsupported.describe_file(file))
    if file.suffix.lower() in spreadsheets.SUFFIXES - {".txt"}:
        return [], SHEET
    if not dicom.is_dicom(file):
        return [], unsupported.describe_file(file)
    frames, patient, is_localiser = dicom.read_contents(file)
    if not frames:
        return [], "DICOM that is not a scan, such as a DICOMDIR or a report"
    if is_localiser and training:
        return [], "a localiser"
    return [
        record._replace(path=f, name=record.name + f.suffix, patient=patient) for f in frames
    ], ""


def _objections(parent: Path, folders: list[str], files: list[str]) -> dict[str, str]:
    """Say which of a folder's entries to pass over, and why."""
    reasons = {
        name: "hidden, or the system's own"
        for name in (*folders, *files)
        if name.startswith(".") or name.casefold() in SYSTEM_NAMES
    }
    visible = [name for name in folders if name not in reasons]
    is_wrapper = len(visible) == 1 and not any(map(_is_picture, files))
    for name in visible:
        if is_mask_folder(name, visible) and not is_wrapper:
            reasons[name] = "a folder of segmentation masks"
        elif parent.resolve().is_relative_to((parent / name).resolve()):
            reasons[name] = "a link to a folder above it"
    return reasons


def _is_picture(name: str) -> bool:
    return name[name.rfind(".") :].lower() in pictures.SUFFIXES


def _folder(record: Record) -> PurePosixPath:
    return PurePosixPath(record.name.rpartition("/")[0])
