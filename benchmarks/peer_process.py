"""Run a script in a process of its own, since the peers have environments of their own."""

import json
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

PEERS = Path(__file__).with_name("peers")


def run(*command: object, timeout: float | None = None) -> Any:
    """Return the JSON on the last line that the command prints."""
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, timeout=timeout)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def spread(values: list[float]) -> str:
    """Return the median and the range of repeated measurements."""
    return f"{statistics.median(values):.3g} ({min(values):.3g}–{max(values):.3g})"


def ratio(longer: list[float], shorter: list[float]) -> str:
    """Return the ratio of two medians, and the range that any two of the repeats would give."""
    low, high = min(longer) / max(shorter), max(longer) / min(shorter)
    return f"{statistics.median(longer) / statistics.median(shorter):.3g}× ({low:.3g}–{high:.3g})"
