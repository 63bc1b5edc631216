"""A case is one example: what a model gives one answer for."""

from typing import NamedTuple

from jaxmed.data.record import Source


class Case(NamedTuple):
    """The images of one example, not yet decoded. Today every case has exactly one.

    Attributes:
        digest: A hash of their pixels, by which work on them is cached. It is empty for a case
            that is only being predicted, so nothing of such a case is ever kept.
    """

    images: tuple[Source, ...]
    digest: str = ""
