"""Run a script in a process of its own, since the peers have environments of their own."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

PEERS = Path(__file__).with_name("peers")


def run(*command: object) -> Any:
    """Return the JSON on the last line that the command prints."""
    done = subprocess.run([*map(str, command)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])
