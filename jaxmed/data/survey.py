"""Decoding every image once, on every core, to learn what it is and that it can be read."""

import hashlib
import itertools
from typing import NamedTuple

import numpy as np
from jaxtyping import UInt8

from jaxmed.data.dicom import Frame
from jaxmed.data.duplicates import thumbnail
from jaxmed.data.images import decode
from jaxmed.data.record import Listing, Omission, Record, by_reason, cause
from jaxmed.errors import JaxmedError, listing
from jaxmed.hardware import thread_map
from jaxmed.progress import SILENT, Progress

CHUNK = 16


class Facts(NamedTuple):
    """``digest`` is a hash of the decoded pixels, whatever ``format`` held them."""

    digest: str
    width: int
    height: int
    format: str
    is_blank: bool
    thumbnail: UInt8[np.ndarray, "side side"]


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


def check_readable(found: Listing, progress: Progress = SILENT) -> None:
    survey(found, progress)
    if found.unreadable:
        raise JaxmedError(describe_unreadable(found))


def describe_unreadable(found: Listing) -> str:
    """Name every file that has failed, unless all have. Say nothing if none has."""
    failed, groups = len(found.unreadable), by_reason(found.unreadable).items()
    parts = [f"{listing(names, failed if found.records else 10)} ({why})" for why, names in groups]
    count = f"{failed} of {failed + len(found.records)} images"
    return f"cannot read {count}: {'; '.join(parts)}" if failed else ""


def _examine(record: Record) -> Facts | Omission:
    try:
        image, stored_as = decode(record.path)
    except Exception as error:  # Each decoder has errors of its own.
        return Omission(record.name, cause(error))
    digest = hashlib.sha256(repr(image.size).encode())
    digest.update(image.convert("RGB").tobytes())
    small = thumbnail(image)
    # Outside DICOM, an even grey or colour may be a picture.
    is_blank = np.ptp(small) == 0 and (stored_as == Frame.format or small[0, 0] in (0, 255))
    return Facts(digest.hexdigest()[:32], *image.size, stored_as, bool(is_blank), small)
