"""The ``jaxmed`` command: arguments in, progress out, and any error as one line."""

import sys

import typer

from jaxmed.cli.commands import app
from jaxmed.errors import JaxmedError


def main() -> None:
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], prog_name="jaxmed", standalone_mode=False))
    except typer.TyperException as error:
        _fail(error.format_message(), 2)
    except (JaxmedError, OSError) as error:
        _fail(str(error), 1)


def _fail(message: str, status: int) -> None:
    print("jaxmed: error:", *message.splitlines(), file=sys.stderr)
    sys.exit(status)
