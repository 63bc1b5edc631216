"""A ``Scale`` at work on many images: learning it from a data set, and checking that it suits."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace

from jaxmed.data.audit.survey import Facts
from jaxmed.data.dataset import Dataset
from jaxmed.data.images import Scaled
from jaxmed.data.record import Record
from jaxmed.data.transforms.scale import Scale
from jaxmed.errors import JaxmedError, listing


def learn_scale(dataset: Dataset, rows: Iterable[int]) -> Scale:
    """Learn from the given rows, which must include no test image."""
    return Scale.learn([levels for row in rows if (levels := dataset.facts[row].levels)])


def apply_scale(dataset: Dataset, scale: Scale) -> Dataset:
    """Return the data set as a model with this scale sees it.

    Each image that the scale alters gets a new digest, so that caches keep the scales apart.
    """
    records, facts, settings = [*dataset.records], [*dataset.facts], repr(scale)
    for row, (record, one) in enumerate(zip(dataset.records, dataset.facts, strict=True)):
        if one.levels and scale.alters(one.levels):
            digest = hashlib.sha256(f"{one.digest} {one.checksum} {settings}".encode())
            facts[row] = one._replace(digest=digest.hexdigest()[:32])
            records[row] = record._replace(path=Scaled(record.path, scale))
    return replace(dataset, records=records, facts=facts)


def check_units(scale: Scale, records: Sequence[Record], facts: Sequence[Facts]) -> dict[str, str]:
    """Warn of scans that a model's scale does not suit. If it suits no image, raise an error.

    Each warning maps to the images' names, which a page that is passed on must leave out.
    """
    scans = [(r.name, one.levels) for r, one in zip(records, facts, strict=True) if one.levels]
    if not scale.knots:
        alone = [name for name, levels in scans if not (levels.white or scale.alters(levels))]
        warning = (
            f"The model has no scale for the values of {len(alone)} of the images, so each was"
            " stretched by its own range"
        )
        return {warning: listing(alone, 3)} if alone else {}
    foreign = [
        f"{name} ({levels.low:g} to {levels.high:g})"
        for name, levels in scans
        if scale.is_foreign(levels)
    ]
    fault = (
        f"the model was trained on values from {scale.knots[0]:g} to {scale.knots[-1]:g}, and"
        f" {len(foreign)} of {len(records)} images seem to be in other units"
    )
    names = listing(foreign, 3)
    if foreign and len(foreign) == len(records):
        raise JaxmedError(f"{fault}: {names}. Export them as the training images were")
    return {f"Some answers may be wrong: {fault}": names} if foreign else {}
