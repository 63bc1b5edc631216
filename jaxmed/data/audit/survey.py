"""Decoding every image once, on every core, to learn what it is and that it can be read."""

import hashlib
import itertools
from typing import NamedTuple

import numpy as np
from jaxtyping import UInt8

from jaxmed.data.audit.duplicates import thumbnail
from jaxmed.data.formats.dicom import Frame
from jaxmed.data.formats.levels import Levels
from jaxmed.data.formats.pixels import Scan, checksum
from jaxmed.data.images import load
from jaxmed.data.record import Listing, Omission, Record, by_reason, cause
from jaxmed.data.transforms.scale import Scale
from jaxmed.errors import JaxmedError, listing
from jaxmed.hardware import thread_map
from jaxmed.progress import SILENT, Progress

CHUNK = 16


class Facts(NamedTuple):
    """``digest`` is a hash of the decoded pixels, whatever ``format`` held them.

    ``checksum`` is of the values as they were read. An image of more than 8 bits has ``levels``.
    """

    digest: str
    width: int
    height: int
    format: str
    is_blank: bool
    thumbnail: UInt8[np.ndarray, "side side"]
    checksum: int = 0
    levels: Levels | None = None


def survey(found: Listing, progress: Progress = SILENT) -> list[Facts]:
    """Return the facts of each record, after moving those that fail to ``found.unreadable``."""
    records = found.records
    with progress.stage("Reading images", len(records)) as advance:

        def examine_chunk(start: int) -> list[Facts | Omission]:
            outcomes = [_examine(record) for record in records[start : start + CHUNK]]
            advance(len(outcomes))
            return outcomes

        outcomes = [*itertools.chain(*thread_map(examine_chunk, range(0, len(records), CHUNK)))]
    found.records = [*itertools.compress(records, (isinstance(o, Facts) for o in outcomes))]
    found.unreadable += [outcome for outcome in outcomes if isinstance(outcome, Omission)]
    return [outcome for outcome in outcomes if isinstance(outcome, Facts)]


def check_readable(found: Listing, progress: Progress = SILENT) -> list[Facts]:
    facts = survey(found, progress)
    if found.unreadable:
        raise JaxmedError(describe_unreadable(found))
    return facts


def describe_unreadable(found: Listing) -> str:
    """Name every file that has failed, unless all have. Say nothing if none has."""
    failed, groups = len(found.unreadable), by_reason(found.unreadable).items()
    parts = [f"{listing(names, failed if found.records else 10)} ({why})" for why, names in groups]
    count = f"{failed} of {failed + len(found.records)} images"
    return f"cannot read {count}: {'; '.join(parts)}" if failed else ""


def _examine(record: Record) -> Facts | Omission:
    try:
        pixels, stored_as = load(record.path)
        image = Scale().show(pixels)
    except Exception as error:  # Each decoder has errors of its own.
        return Omission(record.name, cause(error))
    digest = hashlib.sha256(repr(image.size).encode())
    digest.update(image.convert("RGB").tobytes())
    levels = pixels.levels if isinstance(pixels, Scan) else None
    if levels and not levels.white:  # The stretch has taken its brightness out of the image.
        digest.update(repr(levels).encode())
    small = thumbnail(image)
    is_even = np.ptp(small) == 0 and not np.ptp(np.asarray(image), axis=(0, 1)).any()
    # Outside DICOM, an even grey or colour may be a picture.
    is_blank = is_even and (stored_as == Frame.format or small[0, 0] in (0, 255))
    shown = digest.hexdigest()[:32], *image.size, stored_as, bool(is_blank), small
    return Facts(*shown, checksum(pixels), levels)
