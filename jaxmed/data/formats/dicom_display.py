"""From a DICOM frame's stored values to what a viewer shows, as PS3.3 defines it.

Grey values pass through the Modality LUT (C.11.1), the window or VOI LUT (C.11.2) and the polarity
(C.7.6.3.1.2). Padding (C.7.5.1.1.2) is no part of the image. A frame of more than 8 bits that has
no window stays a ``Scan``, for the model's scale to show.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from jaxmed.data.formats.levels import Levels
from jaxmed.data.formats.pixels import (
    DecodedImage,
    Scan,
    from_unit_range,
    invert,
    with_square_pixels,
)

# X-Ray Angiographic, X-Ray Radiofluoroscopic and the retired X-Ray Angiographic Bi-Plane.
FLUOROSCOPY = {f"1.2.840.10008.5.1.4.1.1.12.{number}" for number in (1, 2, 3)}
SPACINGS = (
    "PixelSpacing",
    "ImagerPixelSpacing",
    "NominalScannedPixelSpacing",
    "ImagePlanePixelSpacing",
    "PixelAspectRatio",
)
PADDINGS = ("PixelPadding", "FloatPixelPadding", "DoubleFloatPixelPadding")


class Rescale(NamedTuple):
    slope: float
    intercept: float

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return values.astype(float) * self.slope + self.intercept


class Window(NamedTuple):
    """Maps values to greys from 0 to 1, which those outside it overshoot (C.11.2.1.2)."""

    centre: float
    width: float
    function: str | None

    def __call__(self, values: np.ndarray) -> np.ndarray:
        centre, width = self.centre, self.width
        if self.function == "SIGMOID":
            return 0.5 + 0.5 * np.tanh(2 * (values - centre) / width)
        if self.function != "LINEAR_EXACT" and width >= 1:
            centre, width = centre - 0.5, width - 1
        return (values - centre) / width + 0.5 if width else 1.0 * (values > centre)


class LookupTable(NamedTuple):
    """A lookup table whose entries, divided by ``unit``, are for the values from ``first`` on.

    pydicom's own functions wrap around in a long table of 8-bit entries, and refuse some depths.
    """

    first: int
    entries: np.ndarray
    unit: int

    @classmethod
    def of(cls, item: Any, header: Any, *, to_greys: bool) -> "LookupTable":
        (count, first, bits), data = item.LUTDescriptor, item.LUTData
        if isinstance(data, bytes):
            word = "<u2" if header.file_meta.TransferSyntaxUID.is_little_endian else ">u2"
            data = np.frombuffer(data, word if len(data) >= 2 * (count or 2**16) else "u1")
        entries = np.asarray(data, np.uint16).ravel()[: count or None]
        return cls(first, entries, 2**bits - 1 if to_greys else 1)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return self.look_up(values) / self.unit

    def look_up(self, values: np.ndarray) -> np.ndarray:
        """Values before the first entry, or after the last, get that entry."""
        return self.entries.take(values.astype(int) - self.first, axis=0, mode="clip")


class Presentation(NamedTuple):
    """What a header says about showing one frame.

    Attributes:
        stored_range: The least and the greatest value that the file's bits can hold.
        aspect: A pixel's height divided by its width.
        palette: For PALETTE COLOR, the table of RGB colours.
        modality: Maps stored values to the scanner's units.
        window: Maps those units to greys.
        is_negative: Whether the least value is white.
        padding: The least and the greatest stored value that only fill the frame.
    """

    stored_range: tuple[int, int]
    aspect: float
    palette: LookupTable | None
    modality: Rescale | LookupTable | None
    window: Window | LookupTable | None
    is_negative: bool
    padding: Sequence[float]

    @classmethod
    def of_frames(cls, header: Any, count: int) -> list["Presentation"]:
        """Each setting is the frame's own, or one that all frames share, or else the file's."""
        own = header.get("PerFrameFunctionalGroupsSequence") or []
        shared = header.get("SharedFunctionalGroupsSequence") or []
        stored_range, palette, padding = _stored_range(header), _palette(header), _padding(header)
        # INVERSE restates MONOCHROME1, and does not undo it (C.7.6.1, C.8.11.3).
        is_negative = (
            header.PhotometricInterpretation == "MONOCHROME1"
            or header.get("PresentationLUTShape") == "INVERSE"
        )

        def display(*groups: Any) -> Presentation:
            def macro(name: str) -> Any:
                return next((group.get(name)[0] for group in groups if group.get(name)), header)

            measures = macro("PixelMeasuresSequence"), macro("FramePixelDataPropertiesSequence")
            aspect = _aspect(*measures)
            modality = _modality(macro("PixelValueTransformationSequence"), header)
            window = _window(macro("FrameVOILUTSequence"), header)
            return cls(stored_range, aspect, palette, modality, window, is_negative, padding)

        displays = [display(groups, *shared) for groups in own[:count]]
        return displays + [display(*shared)] * (count - len(displays))

    def apply(self, stored: np.ndarray) -> DecodedImage:
        if self.palette:
            picture = Image.fromarray(self.palette.look_up(stored))
        elif stored.ndim == 3:
            if stored.dtype != np.uint8:
                return Scan(stored, aspect=self.aspect)
            picture = Image.fromarray(stored)
        elif self.window or (stored.dtype == np.uint8 and not self.modality):
            picture = self._windowed(stored)
        else:
            return Scan(self._measured(stored), aspect=self.aspect)
        return with_square_pixels(picture, self.aspect)

    def _windowed(self, stored: np.ndarray) -> Image.Image:
        """Padding is black. Without a window, all that the stored bits can hold is shown."""
        values = self._in_units(stored)
        greys = self.window(values) if self.window else values / self.stored_range[1]
        greys = 1 - greys if self.is_negative else greys
        if self.padding:
            greys[self._is_padding(stored)] = 0
        return from_unit_range(greys)

    def _measured(self, stored: np.ndarray) -> np.ndarray:
        """Padding takes the darkest value of the image itself, so that it widens no range."""
        values = self._in_units(stored)
        if self.padding and (is_padding := self._is_padding(stored)).any():
            inside = values[~is_padding]
            middling = np.quantile(inside, 0.5, method="nearest") if inside.size else 0
            low, high, *_ = Levels.of(np.where(is_padding, middling, values))
            values = np.where(is_padding, high if self.is_negative else low, values)
        if self.is_negative:
            return invert(values, self._in_units(np.array(self.stored_range)).sum())
        return values

    def _in_units(self, stored: np.ndarray) -> np.ndarray:
        return self.modality(stored) if self.modality else stored

    def _is_padding(self, stored: np.ndarray) -> np.ndarray:
        low, high = self.padding
        return np.isnan(stored) if np.isnan(low) else (low <= stored) & (stored <= high)


def _stored_range(header: Any) -> tuple[int, int]:
    """Floating-point pixels have no BitsStored, and get no range."""
    count = 2 ** (header.get("BitsStored") or 0)
    least = -(count // 2) if header.get("PixelRepresentation") else 0
    return least, least + count - 1


def _padding(header: Any) -> list[float]:
    for name in PADDINGS:
        if (value := header.get(f"{name}Value")) is not None:
            limit = header.get(f"{name}RangeLimit")
            ends = [value, value if limit is None else limit]
            if name == "PixelPadding" and header.BitsAllocated <= 16:
                # Writers mix up US and SS, so the bits are read as the pixels' are.
                kind = np.int16 if header.PixelRepresentation else np.uint16
                ends = np.array(ends).astype(kind).tolist()
            return sorted(ends)
    return []


def _palette(header: Any) -> LookupTable | None:
    from pydicom.pixels import apply_color_lut

    if header.PhotometricInterpretation != "PALETTE COLOR":
        return None
    count, first, _ = header.RedPaletteColorLookupTableDescriptor
    colours = apply_color_lut(first + np.arange(count or 2**16), header)[:, :3]
    is_wide = colours.max() > 255  # Some writers leave 8-bit colours in 16-bit entries.
    return LookupTable(first, (colours >> 8 if is_wide else colours).astype(np.uint8), 1)


def _aspect(*places: Any) -> float:
    for name in SPACINGS:
        for place in places:
            sizes = np.ravel(place.get(name) or ())
            if len(sizes) == 2 and sizes.dtype.kind in "if" and (sizes > 0).all():
                return float(sizes[0] / sizes[1])
    return 1


def _modality(settings: Any, header: Any) -> Rescale | LookupTable | None:
    """In XA and XRF the Modality LUT leads back to X-ray intensity, and is not for display.

    See C.8.7.1.1.2. Where the stored values are linear in intensity, it has its usual meaning.
    """
    tables = settings.get("ModalityLUTSequence")
    is_fluoroscopy = header.get("SOPClassUID") in FLUOROSCOPY or (
        tables and header.get("Modality") in ("XA", "RF", "XRF")
    )
    if is_fluoroscopy and header.get("PixelIntensityRelationship") != "LIN":
        return None
    if tables:
        return LookupTable.of(tables[0], header, to_greys=False)
    slope, intercept = settings.get("RescaleSlope"), settings.get("RescaleIntercept")
    if {slope, intercept} & {None, ""} or (slope, intercept) == (1, 0):
        return None
    return Rescale(float(slope), float(intercept))


def _window(settings: Any, header: Any) -> Window | LookupTable | None:
    """Return the first window, or else the first VOI LUT."""
    values = [settings.get("WindowCenter"), settings.get("WindowWidth")]
    if None not in values and "" not in values:
        centre, width = (float(np.ravel(value)[0]) for value in values)
        if width > 0:
            return Window(centre, width, settings.get("VOILUTFunction"))
    tables = settings.get("VOILUTSequence")
    return LookupTable.of(tables[0], header, to_greys=True) if tables else None
