"""How long jobs say where they are, without knowing who listens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[float], None]


def ignore(amount: float) -> None:
    """The ``Advance`` of work that nobody watches."""


class Progress:
    """A listener that shows nothing. Subclass it to show something."""

    @contextmanager
    def stage(self, name: str, total: float) -> Iterator[Advance]:
        """Span up to ``total`` units of work. Any thread may report units as done."""
        yield ignore

    def note(self, message: str) -> None:
        """Take a line that the user should read."""


SILENT = Progress()
