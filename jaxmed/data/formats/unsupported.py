"""Files that may hold images which jaxmed does not read, and what their owner can do about it."""

import re
from collections.abc import Mapping
from pathlib import Path

NOT_AN_IMAGE = "not an image"
ARCHIVE = "an archive: unpack it, and give the folder"
ARCHIVE_SUFFIXES = r"zip|tar|tgz|7z|rar|tar\.(gz|bz2|xz)"
CONVERT = "which jaxmed does not read: convert it to PNG"
VOLUME = "which jaxmed does not read: export its slices as DICOM or PNG"

BY_SUFFIX = {
    ARCHIVE_SUFFIXES: ARCHIVE,
    r"hei[cf]|hif": f"a HEIC image, {CONVERT}",
    r"avif": f"an AVIF image, {CONVERT}",
    r"jp2|j2k|jpx": f"a JPEG 2000 image outside DICOM, {CONVERT}",
    r"jxl": f"a JPEG XL image, {CONVERT}",
    r"cr2|cr3|nef|arw|dng": f"a camera's raw image, {CONVERT}",
    r"svs|ndpi|mrxs|scn|czi": "a whole slide, which jaxmed does not read: export tiles as PNG",
    r"mp4|avi|mov|mkv|wmv": "a video, which jaxmed does not read: export its frames as PNG",
    r"nii|nii\.gz": f"a NIfTI volume, {VOLUME}",
    r"nrrd|mha|mhd": f"a volume, {VOLUME}",
    r"npy": "a NumPy array: save the images and their labels together in an .npz file",
    r"npz": "an .npz file, which is read only if it is given as DATA",
    r"mat": "a MATLAB file that is not version 7.3, or has no cjdata",
}
BY_CONTENT = {
    rb"....ftyp(hei[cxms]|mif1)": BY_SUFFIX[r"hei[cf]|hif"],
    rb"....ftypavi[fs]": BY_SUFFIX["avif"],
    rb"....jP  ": BY_SUFFIX["jp2|j2k|jpx"],
}
UNNAMED_PICTURES = {
    rb"\x89PNG": "a PNG image without its extension: add .png to its name",
    rb"\xff\xd8\xff": "a JPEG image without its extension: add .jpg to its name",
}
REASONS = frozenset({NOT_AN_IMAGE, *BY_SUFFIX.values(), *UNNAMED_PICTURES.values()})


def is_archive(name: str) -> bool:
    return bool(re.search(rf"\.({ARCHIVE_SUFFIXES})$", name.lower()))


def describe_file(file: Path) -> str:
    """Say why a regular file that is neither DICOM nor named as a picture is not read."""
    for suffixes, reason in BY_SUFFIX.items():
        if re.search(rf"\.({suffixes})$", file.name.lower()):
            return reason
    with file.open("rb") as stream:
        return describe_content(stream.read(16), BY_CONTENT | UNNAMED_PICTURES) or NOT_AN_IMAGE


def describe_content(start: bytes, reasons: Mapping[bytes, str] = BY_CONTENT) -> str:
    """Say the same by a file's first bytes, whatever it is called, or else say nothing."""
    return next((why for mark, why in reasons.items() if re.match(mark, start, re.DOTALL)), "")
