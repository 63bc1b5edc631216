"""Where each frame lies in a DICOM file, so that one can be decoded without reading the rest."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

PIXEL_TAGS = {
    0x7FE00008: "FloatPixelData",
    0x7FE00009: "DoubleFloatPixelData",
    0x7FE00010: "PixelData",
}
EMPTY_OFFSET_TABLE = b"\xfe\xff\x00\xe0\0\0\0\0"
ITEM_HEADER_BYTES = 8
# From RGB to YBR_PARTIAL, before the offsets are added: DICOM PS3.3 C.7.6.3.1.2.
PARTIAL_MATRIX = ((0.2568, 0.5041, 0.0979), (-0.1482, -0.2910, 0.4392), (0.4392, -0.3678, -0.0714))
PARTIAL_OFFSETS = (16, 128, 128)

Stamp = tuple[int, int, int]


class Element(NamedTuple):
    """The data element that holds the pixels. Its value is ``length`` bytes from ``offset``."""

    keyword: str
    vr: str | None
    offset: int
    length: int


def read_header(file: Path) -> tuple[Any, Element | None]:
    """Return pydicom's data set of all that precedes the pixels, and where they are."""
    from pydicom import uid
    from pydicom.filereader import read_partial

    element = None

    def is_pixel_data(tag: int, vr: str | None, length: int) -> bool:
        nonlocal element
        if tag in PIXEL_TAGS:
            element = Element(PIXEL_TAGS[tag], vr, stream.tell(), length)
        return element is not None

    with file.open("rb") as stream:
        header = read_partial(stream, is_pixel_data, force=True)
    if "TransferSyntaxUID" not in header.file_meta:  # Old archives hold bare data sets.
        is_implicit, is_little_endian = header.original_encoding
        explicit = uid.ExplicitVRLittleEndian if is_little_endian else uid.ExplicitVRBigEndian
        header.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if is_implicit else explicit
    return header, element


class Storage(NamedTuple):
    """All that is needed to decode a file's frames.

    Attributes:
        stamp: The file's size and times when its header was read.
        options: The Image Pixel module, as pydicom's decoders take it.
        bounds: In a file of several compressed frames, where each starts and the last ends.
        is_partial: Whether the colours are YBR_PARTIAL, which pydicom does not convert.
    """

    file: Path
    stamp: Stamp
    syntax: Any
    element: Element
    options: Mapping[str, Any]
    bounds: Sequence[int]
    is_partial: bool

    @classmethod
    def of(cls, file: Path, header: Any, element: Element | None) -> "Storage":
        from pydicom.pixels import as_pixel_options

        if element is None:
            raise ValueError("a damaged DICOM file, without pixel data")
        syntax, colours = header.file_meta.TransferSyntaxUID, header.PhotometricInterpretation
        options = as_pixel_options(header, pixel_keyword=element.keyword, pixel_vr=element.vr)
        options.pop("extended_offsets", None)  # The bounds do their work.
        count, bounds = options["number_of_frames"], []
        if not syntax.is_encapsulated:
            plane_bits = count * header.Rows * header.Columns * header.BitsAllocated
            planes = header.SamplesPerPixel
            if colours.endswith("_422"):  # Two pixels share a colour, unless the header is wrong.
                planes = 2 if 8 * element.length < 3 * plane_bits else 3
                options["photometric_interpretation"] = "YBR_FULL" + "_422" * (planes == 2)
            is_cut = not syntax.is_deflated and element.offset + element.length > _stamp(file)[0]
            if is_cut or 8 * element.length < planes * plane_bits:
                raise ValueError("the pixel data is cut short")
        elif count > 1:
            bounds = _frame_bounds(file, element.offset, count)
        is_partial = colours.startswith("YBR_PARTIAL")
        return cls(file, _stamp(file), syntax, element, options, bounds, is_partial)

    @property
    def is_stale(self) -> bool:
        """Whether the file has been written to since its header was read."""
        return _stamp(self.file) != self.stamp

    def read(self, index: int) -> np.ndarray:
        """Return a frame's stored values, with any colours as RGB."""
        from pydicom.pixels import get_decoder

        from jaxmed.data.formats.dicom_codecs import choose_plugin

        options = {**self.options, "decoding_plugin": choose_plugin(self.syntax)}
        with self.file.open("rb") as stream:
            source: Any = stream
            if self.syntax.is_deflated:
                source = _inflate(self.file, self.stamp, self.element.keyword)
            elif self.bounds:
                stream.seek(self.bounds[index])
                source = EMPTY_OFFSET_TABLE + stream.read(self.bounds[index + 1] - stream.tell())
                index, options["number_of_frames"] = 0, 1
            else:
                stream.seek(self.element.offset)
            decoder = get_decoder(self.syntax)
            values, decoded = decoder.as_array(source, index=index, raw=self.is_partial, **options)
        if self.is_partial and decoded["photometric_interpretation"] != "RGB":
            rgb = (values - np.array(PARTIAL_OFFSETS)) @ np.linalg.inv(PARTIAL_MATRIX).T
            return np.rint(rgb).clip(0, 255).astype(np.uint8)
        return values


def _stamp(file: Path) -> Stamp:
    status = file.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _frame_bounds(file: Path, offset: int, count: int) -> list[int]:
    """Find the frames in one pass. Without an offset table, pydicom would search anew for each."""
    from pydicom.encaps import generate_fragmented_frames, parse_basic_offsets

    with file.open("rb") as stream:
        stream.seek(offset)
        parse_basic_offsets(stream)
        start = stream.tell()
        stream.seek(offset)
        frames = generate_fragmented_frames(stream, number_of_frames=count)
        lengths = [sum(ITEM_HEADER_BYTES + len(part) for part in frame) for frame in frames]
    if len(lengths) < count:
        raise ValueError("the pixel data is cut short")
    return [*itertools.accumulate(lengths, initial=start)]


@functools.lru_cache(maxsize=2)
def _inflate(file: Path, stamp: Stamp, keyword: str) -> bytes:
    """A deflated file can only be read whole, so its pixels are kept for the next frame."""
    from pydicom import dcmread

    return dcmread(file, force=True)[keyword].value
