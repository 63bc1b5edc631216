"""The MATLAB v7.3 files of the brain tumour set of Cheng et al. (PLoS ONE, 2015)."""

import re
from dataclasses import dataclass
from pathlib import Path

from jaxmed.data.formats.pixels import DecodedImage, check_size, from_array
from jaxmed.data.record import Record, Stored

TUMOURS = {1: "meningioma", 2: "glioma", 3: "pituitary"}


@dataclass(frozen=True)
class Slice(Stored):
    format = "MATLAB"

    file: Path

    def __str__(self) -> str:
        return str(self.file)

    def decode(self) -> DecodedImage:
        import h5py

        with h5py.File(self.file, locking=False) as contents:
            image = contents["cjdata/image"]
            check_size(image.size, 1)
            return from_array(image[()].T)  # MATLAB stores columns first.


def read_slice(record: Record, file: Path) -> Record | None:
    """Complete a file's record, unless it has no ``cjdata``. A label that it has is kept."""
    import h5py

    with file.open("rb") as stream:
        if stream.read(10) == b"MATLAB 5.0":
            return None
    with h5py.File(file, locking=False) as contents:
        if "cjdata" not in contents:
            return None
        number = int(contents["cjdata/label"][()].item())
        scan = "".join(map(chr, contents["cjdata/PID"][()].ravel())).strip()
    return record._replace(
        path=Slice(file),
        label=record.label or TUMOURS.get(number, str(number)),
        patient=re.sub(r"(?<=\d)[A-Z]$", "", scan),  # A last letter looks like a repeat scan.
    )
