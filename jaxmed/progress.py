"""How long jobs say where they are, without knowing who listens."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from jaxmed.errors import JaxmedError

BAR_SECONDS, LOG_SECONDS = 0.2, 20

Advance = Callable[[float], None]


def ignore(amount: float) -> None:
    """The ``Advance`` of work that nobody watches."""


class Progress:
    """What a long job tells of its stages and notes. This base class shows nothing.

    Subclass it, and pass an instance as ``progress=`` to ``jaxmed.fit`` or any other long job.

    >>> class Printer(Progress):
    ...     @contextmanager
    ...     def stage(self, name, total):
    ...         yield lambda amount: print(f"{name}: {amount} more of {total}")
    >>> with Printer().stage("Training", total=10) as advance:  # As a job does.
    ...     advance(4)
    Training: 4 more of 10
    """

    @contextmanager
    def stage(self, name: str, total: float) -> Iterator[Advance]:
        """Span one stage of a job, which has at most ``total`` units of work.

        It yields a function that the job calls, from any thread, with the units just finished.
        """
        yield ignore

    def note(self, message: str) -> None:
        """Take a line that the user should read."""


SILENT = Progress()


class Display(Progress):
    """Progress on standard error: a live bar in a terminal, occasional lines in a log."""

    def __init__(self) -> None:
        from rich.console import Console

        self._console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)

    def note(self, message: str) -> None:
        self._console.print(message)

    @contextmanager
    def stage(self, name: str, total: float) -> Iterator[Advance]:
        from rich import progress as bars

        bar = bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.TextColumn("{task.fields[status]}"),
            console=self._console,
            transient=True,
            refresh_per_second=2,
            disable=not self._console.is_terminal,
        )
        task, lock = bar.add_task(name, total=total, status=""), threading.Lock()
        interval = LOG_SECONDS if bar.disable else BAR_SECONDS
        began = shown = time.monotonic()
        done = 0.0

        def advance(amount: float) -> None:
            nonlocal done, shown
            with lock:
                done, now = done + amount, time.monotonic()
                if not done or now < shown + interval:
                    return
                shown = now
                status = f"{done / total:.0%}, {_clock((now - began) * (total / done - 1))} left"
                bar.update(task, completed=done, status=status)
                if bar.disable:
                    self.note(f"{name}: {status}")

        with bar:
            yield advance
        if (elapsed := time.monotonic() - began) >= 1:
            self.note(f"{name}: done in {_clock(elapsed)}")


def as_progress(asked: Progress | bool | None) -> Progress:
    """Take what a user may pass as ``progress=``: a listener, or whether to show a ``Display``."""
    if asked is None or isinstance(asked, bool):
        return Display() if asked else SILENT
    if not (hasattr(asked, "stage") and hasattr(asked, "note")):
        raise JaxmedError(f"progress must be True, False or a Progress, not {asked!r}")
    return asked


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds))).removeprefix("0:")
