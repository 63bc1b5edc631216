"""Progress on standard error: a live bar in a terminal, occasional lines in a log."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich import progress as bars
from rich.console import Console

from jaxmed.progress import Advance, Progress

BAR_SECONDS, LOG_SECONDS = 0.2, 20


class Display(Progress):
    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)

    def note(self, message: str) -> None:
        self._console.print(message)

    @contextmanager
    def stage(self, name: str, total: float) -> Iterator[Advance]:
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


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds))).removeprefix("0:")
