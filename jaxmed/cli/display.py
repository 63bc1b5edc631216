"""Progress on standard error: a live bar in a terminal, occasional lines in a log."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich import progress as bars
from rich.console import Console

from jaxmed.progress import Advance, Progress

LOG_SECONDS = 20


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
            bars.TaskProgressColumn(),
            bars.TimeRemainingColumn(),
            bars.TextColumn("left"),
            console=self._console,
            transient=True,
            refresh_per_second=2,
            speed_estimate_period=600,
            disable=not self._console.is_terminal,
        )
        identifier = bar.add_task(name, total=total)
        (task,), lock, logged = bar.tasks, threading.Lock(), 0.0

        def advance(amount: float) -> None:
            nonlocal logged
            with lock:
                bar.advance(identifier, amount)
                elapsed = task.elapsed or 0
                if bar.disable and task.time_remaining and elapsed > logged + LOG_SECONDS:
                    logged = elapsed
                    self.note(f"{name}: {task.percentage:.0f}%, {_clock(task.time_remaining)} left")

        with bar:
            yield advance
        if (task.elapsed or 0) >= 1:
            self.note(f"{name}: done in {_clock(task.elapsed or 0)}")


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds))).removeprefix("0:")
