"""Which files hold images, and which images each holds."""

import os
import re
from pathlib import Path, PurePosixPath

from jaxmed.data import dicom, matlab, pictures, unsupported
from jaxmed.data.record import Listing, NoImage, Omission, Record, cause
from jaxmed.data.sources import table
from jaxmed.errors import JaxmedError

SYSTEM_NAMES = frozenset({"__macosx", "thumbs.db", "desktop.ini", "@eadir"})
MASK = "a segmentation mask"
MASK_FOLDER = re.compile(r"(.*[\W_])?(masks?|segmentations?|ground[\W_]?truths?|gt)")
SURE_MASK = re.compile(r".+[\W_](mask|segmentation)([\W_]?\d+)?")
# These are masks only beside the image that they name: slide-d may just follow slide-c.
MASK_AFTER = re.compile(r"(.+?)[\W_](?:masks?|seg|segmentation|gt|label|anno|d)(?:[\W_]?\d+)?")
MASK_BEFORE = re.compile(r"(?:mask|seg|gt)[\W_](.+)")
IMAGE_WORD = re.compile(r"^(image|img)[\W_]|[\W_](image|img)$")


def find_files(folder: Path) -> Listing:
    """List the files at any depth, by relative path, apart from masks and a system's own."""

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
    skip_masks(found)
    cropped = {path.parent for path in map(_folder, found.records) if path.name == "CROPPED"}
    found.skip(
        "a whole image, whose cells are in CROPPED",
        lambda record: cropped and _folder(record) in cropped and _is_picture(record.name),
    )
    return found


def skip_masks(found: Listing) -> None:
    def key(record: Record) -> tuple[str, str]:
        folder, _, file = record.name.casefold().rpartition("/")
        return folder, file.rpartition(".")[0] or file

    images = {(folder, IMAGE_WORD.sub("", stem)) for folder, stem in map(key, found.records)}

    def is_mask(record: Record) -> bool:
        folder, stem = key(record)
        match = MASK_AFTER.fullmatch(stem) or MASK_BEFORE.fullmatch(stem)
        is_beside = match and (folder, IMAGE_WORD.sub("", match[1])) in images
        return bool(is_beside or SURE_MASK.fullmatch(stem))

    found.skip(MASK, is_mask)


def open_files(files: Listing, *, training: bool, named: bool) -> Listing:
    """Replace each file by the images in it. One that the user ``named`` must have some."""
    found = Listing([], files.skipped, files.unreadable, files.grouped_by)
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
    if file.suffix.lower() in table.SUFFIXES - {".txt"}:
        return [], "a sheet, which is read only if it is given as DATA or --labels"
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
        if MASK_FOLDER.fullmatch(name.casefold()) and not is_wrapper:
            reasons[name] = "a folder of segmentation masks"
        elif parent.resolve().is_relative_to((parent / name).resolve()):
            reasons[name] = "a link to a folder above it"
    return reasons


def _is_picture(name: str) -> bool:
    return name[name.rfind(".") :].lower() in pictures.SUFFIXES


def _folder(record: Record) -> PurePosixPath:
    return PurePosixPath(record.name.rpartition("/")[0])
