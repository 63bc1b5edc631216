"""DICOM images, as a viewer shows them: rescaled, windowed, and with dense tissue bright."""

import re
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from jaxmed.data.pixels import Levels, check_size, from_array, from_unit_range
from jaxmed.data.record import Stored
from jaxmed.hardware import thread_map

SUFFIXES = frozenset({".dcm", ".dicom", ".ima"})
# How a file without the usual preamble begins: with an early element of group 2 or 8.
FIRST_TAGS = {bytes([group, 0, element, 0]) for group in (2, 8) for element in (0, 1, 5, 8, 22)}
MOST_FRAMES = 100_000

# Its complaints about a header's values quote them, identifiers included.
warnings.filterwarnings("ignore", module="pydicom")


@dataclass(frozen=True)
class Frame(Stored):
    """A file's image, or the one at ``index`` in a file of several.

    Attributes:
        series: The identifier of its series, if that is to decide its scale.
        levels: The range of that series. Without it, the frame's own is used.
    """

    format = "DICOM"

    file: Path
    index: int | None = None
    series: str = ""
    levels: Levels | None = None

    @property
    def suffix(self) -> str:
        return "" if self.index is None else f"#{self.index + 1}"

    def __str__(self) -> str:
        return f"{self.file}{self.suffix}"

    def decode(self) -> Image.Image:
        from pydicom.pixels import apply_color_lut

        header, values = self.read()
        if header.PhotometricInterpretation == "PALETTE COLOR":
            return from_array(apply_color_lut(values, header))
        if not _is_grey(header):
            return from_array(values)
        if window := _window(header, self.index):
            shown = _apply_window(values, window)
        else:
            shown = (self.levels or Levels.of(values)).scale(values)
        is_negative = header.PhotometricInterpretation == "MONOCHROME1"
        return from_unit_range(1 - shown if is_negative else shown)

    def read(self) -> tuple[Any, np.ndarray]:
        """Return the header, and the values in the scanner's units."""
        from pydicom.pixels import apply_modality_lut, pixel_array

        from jaxmed.data.dicom_codecs import choose_plugin

        header = _open(self.file, pixels=self.index is None)
        syntax = header.file_meta.TransferSyntaxUID
        # Given a path, pydicom reads the one frame alone. It cannot seek in a deflated file.
        source = header if self.index is None else self.file
        if self.index is not None and syntax.is_deflated:
            source = _open(self.file, pixels=True)
        values = pixel_array(source, index=self.index, decoding_plugin=choose_plugin(syntax))
        rescale = _functional_group(header, self.index, "PixelValueTransformationSequence")
        line = rescale.get("RescaleSlope"), rescale.get("RescaleIntercept")
        is_rescaled = None not in line and line != (1, 0)
        if _is_grey(header) and (is_rescaled or rescale.get("ModalityLUTSequence")):
            values = apply_modality_lut(values, rescale)
        return header, values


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
    """Where the PatientID is blank, the study stands in for the patient."""
    header = _open(file, pixels=False)
    if "Rows" not in header:
        kind = header.get("SOPClassUID") or header.file_meta.get("MediaStorageSOPClassUID")
        if kind is None or "Image" in kind.name:
            raise ValueError("a damaged DICOM file")
        return Contents([])
    if header.get("Modality") in ("SEG", "RTDOSE"):  # Masks and dose maps have pixels too.
        return Contents([])
    check_size(header.Rows, header.Columns)
    count = int(header.get("NumberOfFrames") or 1)
    if count > MOST_FRAMES:
        raise ValueError(f"more than {MOST_FRAMES:,} frames")
    series = str(header.get("SeriesInstanceUID") or file)
    frames = [
        Frame(file, index, series if _is_grey(header) and not _window(header, index) else "")
        for index in (range(count) if count > 1 else [None])
    ]
    patient = str(header.get("PatientID") or "").strip() or header.get("StudyInstanceUID")
    description = f"{header.get('ImageType')} {header.get('SeriesDescription')}".lower()
    if re.search(r"dose (report|record|info)|patient protocol", description):  # Pictures of text.
        return Contents([])
    is_localiser = any(word in description for word in ("localizer", "localiser", "scout"))
    return Contents(frames, str(patient or ""), is_localiser)


def scale_by_series(frames: Sequence[Frame]) -> dict[Frame, Frame]:
    """Give each frame that has no window the range of its whole series.

    The series includes its files in the same folders that were not asked for, so that one slice
    predicted alone is the input that it was in training.
    """
    wanted = [frame for frame in frames if frame.series]
    known = {frame.file for frame in frames}
    folders = {frame.file.parent for frame in wanted}
    beside = [file for folder in folders for file in folder.iterdir() if file not in known]
    parts: dict[str, list[Levels]] = {frame.series: [] for frame in wanted}
    members = wanted + [
        frame for found in thread_map(_frames, beside) for frame in found if frame.series in parts
    ]
    for frame, levels in zip(members, thread_map(_levels, members), strict=True):
        parts[frame.series] += levels
    ranges = {series: Levels.spanning(found) for series, found in parts.items() if found}
    return {frame: replace(frame, series="", levels=ranges.get(frame.series)) for frame in wanted}


def _frames(file: Path) -> Iterable[Frame]:
    with suppress(Exception):  # Nobody asked for this file, so its faults do not matter.
        if file.is_file() and is_dicom(file):
            return read_contents(file).frames
    return []


def _levels(frame: Frame) -> list[Levels]:
    with suppress(Exception):  # Decoding it will name the fault.
        levels = Levels.of(frame.read()[1])
        if levels.low < levels.high:
            return [levels]
    return []


def _open(file: Path, *, pixels: bool) -> Any:
    from pydicom import dcmread, uid

    header = dcmread(file, stop_before_pixels=not pixels, force=True)
    if "TransferSyntaxUID" not in header.file_meta:  # Old archives hold bare data sets.
        is_implicit = header.original_encoding[0]
        syntax = uid.ImplicitVRLittleEndian if is_implicit else uid.ExplicitVRLittleEndian
        header.file_meta.TransferSyntaxUID = syntax
    return header


def _is_grey(header: Any) -> bool:
    return header.PhotometricInterpretation.startswith("MONOCHROME")


def _functional_group(header: Any, index: int | None, name: str) -> Any:
    """Find some settings of a frame: its own, those that all frames share, or else the file's."""
    own = header.get("PerFrameFunctionalGroupsSequence", [])[index or 0 : (index or 0) + 1]
    groups = (*own, *header.get("SharedFunctionalGroupsSequence", []))
    return next((group.get(name)[0] for group in groups if group.get(name)), header)


def _window(header: Any, index: int | None) -> Any:
    """Return the settings that hold a frame's window or its lookup table, if it has either."""
    settings = _functional_group(header, index, "FrameVOILUTSequence")
    return settings if _centre_and_width(settings) or settings.get("VOILUTSequence") else None


def _centre_and_width(settings: Any) -> tuple[float, float] | None:
    values = [settings.get("WindowCenter"), settings.get("WindowWidth")]
    if None in values:
        return None
    centre, width = (float(np.ravel(value)[0]) for value in values)
    return (centre, width) if width > 0 else None


def _apply_window(values: np.ndarray, settings: Any) -> np.ndarray:
    """Map to [0, 1] by the first window, as in DICOM PS3.3 C.11.2. Values may overshoot."""
    from pydicom.pixels import apply_voi

    if not (window := _centre_and_width(settings)):
        bits = settings.VOILUTSequence[0].LUTDescriptor[2]
        return apply_voi(values.astype(int), settings) / (2**bits - 1)
    (centre, width), function = window, settings.get("VOILUTFunction")
    if function == "SIGMOID":
        return 0.5 + 0.5 * np.tanh(2 * (values - centre) / width)
    if function != "LINEAR_EXACT" and width > 1:
        centre, width = centre - 0.5, width - 1
    return (values - centre) / width + 0.5
