"""Objects from a user's own Python file."""

import functools
import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from jaxmed.errors import JaxmedError


def is_reference(name: str) -> bool:
    return ".py:" in name


def load_reference(reference: str) -> Any:
    """Run the file of ``path/to/file.py:Name``, and return what it calls ``Name``."""
    file, _, name = reference.rpartition(":")
    module = import_file(file)
    if not hasattr(module, name):
        raise JaxmedError(f"{file} defines no {name}")
    return getattr(module, name)


def import_file(file: str | Path) -> ModuleType:
    """Run a file as a module, unless it has been run since it was last changed."""
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise JaxmedError(f"{file} does not exist")
    return _run(path, path.stat().st_mtime_ns)


@functools.cache
def _run(path: Path, modified: int) -> ModuleType:
    if path.suffix != ".py":
        raise JaxmedError(f"{path} is not a .py file")
    spec: Any = importlib.util.spec_from_file_location(f"jaxmed_plugin_{path.stem}", path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise JaxmedError(f"cannot run {path}: {type(error).__name__}: {error}") from error
    return module
