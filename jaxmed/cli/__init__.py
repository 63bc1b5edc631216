"""The ``jaxmed`` command: arguments in, progress out, and any error as one line."""

import atexit
import gc
import logging
import os
import sys

import typer

from jaxmed.cli.commands import app
from jaxmed.errors import JaxmedError


def main() -> None:
    gc.set_threshold(200_000)  # Importing and tracing make many objects, and little garbage.
    atexit.register(gc.freeze)
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Others may need the GPU.
    logging.getLogger("absl").setLevel(logging.CRITICAL)  # Orbax logs the errors that it raises.
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], prog_name="jaxmed", standalone_mode=False))
    except typer.TyperException as error:
        _fail(error.format_message(), 2)
    except (JaxmedError, OSError) as error:
        _fail(str(error), 1)
    except RuntimeError as error:
        if not str(error).startswith("RESOURCE_EXHAUSTED"):
            raise
        _fail("the device ran out of memory: free some, or lower --population or --image-size", 1)


def _fail(message: str, status: int) -> None:
    print("jaxmed: error:", *message.splitlines(), file=sys.stderr)
    sys.exit(status)
