"""What a source says of one image."""

from pathlib import Path
from typing import NamedTuple


class Record(NamedTuple):
    """``name`` is the path as the source gives it. What the source leaves out is empty."""

    path: Path
    name: str
    label: str = ""
    group: str = ""
    fold: str = ""
