"""A pydicom plugin that decodes, with imagecodecs, the compression that Pillow cannot.

GDCM would do the same, but a damaged file can make it abort the process.
"""

from typing import Any

import imagecodecs
from pydicom import uid
from pydicom.pixels import get_decoder

NAME = "jaxmed"
END_OF_IMAGE = b"\xff\xd9"
BY_PILLOW = (uid.JPEGBaseline8Bit, uid.JPEG2000, uid.JPEG2000Lossless)
JPEG = (uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1)
JPEG_LS = (uid.JPEGLSLossless, uid.JPEGLSNearLossless)
HIGH_THROUGHPUT = (uid.HTJ2K, uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL)
OURS = (*JPEG, *JPEG_LS, *HIGH_THROUGHPUT)


def choose_plugin(syntax: str) -> str:
    """Name the decoder, so that the pixels do not depend on which others are installed."""
    return NAME if syntax in OURS else "pillow" if syntax in BY_PILLOW else ""


def is_available(syntax: str) -> bool:
    return syntax in OURS


def decode_frame(encoded: bytes, runner: Any) -> bytes:
    if END_OF_IMAGE not in encoded[-16:]:  # A decoder would make up the rest.
        raise ValueError("the compressed image is cut short")
    if runner.transfer_syntax in JPEG:
        space = "RGB" if runner.samples_per_pixel == 3 else None  # pydicom converts colours.
        values = imagecodecs.jpeg8_decode(encoded, colorspace=space, outcolorspace=space)
    elif runner.transfer_syntax in JPEG_LS:
        values = imagecodecs.jpegls_decode(encoded)
    else:
        values = imagecodecs.jpeg2k_decode(encoded)
    runner.set_option("planar_configuration", 0)
    return values.astype(f"<u{runner.bits_allocated // 8}").tobytes()


for syntax in OURS:
    get_decoder(syntax).add_plugin(NAME, (__name__, decode_frame.__name__))
