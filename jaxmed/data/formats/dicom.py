"""Which images a DICOM file holds, and whose they are. Its header is parsed once for them all."""

import re
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from jaxmed.data.formats.dicom_display import Presentation
from jaxmed.data.formats.dicom_storage import Storage, read_header
from jaxmed.data.formats.pixels import DecodedImage, check_size
from jaxmed.data.record import Stored

SUFFIXES = frozenset({".dcm", ".dicom", ".ima"})
# How a file without the usual preamble begins: with an early element of group 2 or 8.
FIRST_TAGS = {bytes([group, 0, element, 0]) for group in (2, 8) for element in (0, 1, 5, 8, 18, 22)}
MOST_FRAMES = 100_000

# Its complaints about a header's values quote them, identifiers included.
warnings.filterwarnings("ignore", module="pydicom")


@dataclass(frozen=True)
class Frame(Stored):
    """A file's image, or the one at ``index`` in a file of several."""

    format = "DICOM"

    file: Path
    index: int | None
    storage: Storage = field(compare=False, repr=False)
    display: Presentation = field(compare=False, repr=False)

    @property
    def suffix(self) -> str:
        return "" if self.index is None else f"#{self.index + 1}"

    def __str__(self) -> str:
        return f"{self.file}{self.suffix}"

    def decode(self) -> DecodedImage:
        index = self.index or 0
        frame = read_contents(self.file).frames[index] if self.storage.is_stale else self
        return frame.display.apply(frame.storage.read(index))


class Contents(NamedTuple):
    """What a file's header says. A DICOMDIR, a report or the like has no frames."""

    frames: list[Frame]
    patient: str = ""
    is_localiser: bool = False


def is_dicom(file: Path) -> bool:
    if file.suffix.lower() in SUFFIXES:
        return True
    with file.open("rb") as stream:
        start = stream.read(132)
    return start[128:] == b"DICM" or start[:4] in FIRST_TAGS


def read_contents(file: Path) -> Contents:
    """List a file's frames. Where the PatientID is blank, the study stands in for the patient."""
    header, element = read_header(file)
    if "Rows" not in header:
        kind = header.get("SOPClassUID") or header.file_meta.get("MediaStorageSOPClassUID")
        if not kind or "Image" in kind.name:
            raise ValueError("a damaged DICOM file")
        return Contents([])
    if header.get("Modality") in ("SEG", "RTDOSE"):  # Masks and dose maps have pixels too.
        return Contents([])
    description = f"{header.get('ImageType')} {header.get('SeriesDescription')}".lower()
    if re.search(r"dose (report|record|info)|patient protocol", description):  # Pictures of text.
        return Contents([])
    check_size(header.Rows, header.Columns)
    count = int(header.get("NumberOfFrames") or 1)
    if count > MOST_FRAMES:
        raise ValueError(f"more than {MOST_FRAMES:,} frames")
    storage = Storage.of(file, header, element)
    frames = [
        Frame(file, index if count > 1 else None, storage, display)
        for index, display in enumerate(Presentation.of_frames(header, max(count, 1)))
    ]
    patient = str(header.get("PatientID") or "").strip() or header.get("StudyInstanceUID")
    is_localiser = any(word in description for word in ("localizer", "localiser", "scout"))
    return Contents(frames, str(patient or ""), is_localiser)
