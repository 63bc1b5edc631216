"""What a command sets up before its job. The library itself changes no global setting."""

import functools
import os
import re
import sys
import time
import warnings
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxmed.errors import JaxmedError
from jaxmed.plugins import import_file

if TYPE_CHECKING:
    from jaxmed.progress import Progress


def begin(imports: list[Path] | None = None, distributed: bool = False) -> "Progress":
    """Set up a job, and return its display.

    This joins any other processes, keeps compiled programs between commands, and runs the user's
    ``imports``.
    """
    import tempfile

    import jax

    if distributed:
        try:
            jax.distributed.initialize()
        except ValueError as error:
            raise JaxmedError(f"--distributed needs a launcher, such as srun: {error}") from error

    from jaxmed import hosts
    from jaxmed.progress import SILENT, Display
    from jaxmed.storage.cache import cache_folder

    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        with suppress(OSError):  # Without a cache, a command only compiles again.
            (programs := cache_folder() / "programs").mkdir(mode=0o700, exist_ok=True)
            tempfile.TemporaryFile(dir=programs).close()
            jax.config.update("jax_compilation_cache_dir", str(programs))
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.02)
            warnings.showwarning = functools.partial(_repair, programs, warnings.showwarning)
    for file in imports or ():
        import_file(file)
    return Display() if hosts.is_lead() else SILENT


def default_folder(name: str) -> Path:
    """Return a new folder in ``runs/``, unless the same command left one unfinished there."""
    from jaxmed.storage.folders import journal_folder
    from jaxmed.storage.journal import is_unfinished

    words = [word for word in sys.argv[1:] if word != "--overwrite"]
    command = f"{zlib.crc32(ascii(words).encode()):08x}"[:6]
    unfinished = (
        folder
        for folder in Path("runs").glob(f"*-{command}/")
        if any(map(is_unfinished, folder.glob(journal_folder(folder, "*").name)))
        or not any(folder.glob("*.json"))
    )
    return max(
        unfinished, default=Path("runs", f"{name}-{time.strftime('%Y%m%d-%H%M%S')}-{command}")
    )


def _repair(programs: Path, show: Callable[..., None], message: Warning, *details: Any) -> None:
    """JAX only warns of a damaged program. Once that is removed, it saves a new one."""
    if not (damaged := re.match(r"Error reading persistent .* entry for '(\w+)'", str(message))):
        return show(message, *details)
    for file in programs.glob(f"{damaged[1]}-*"):
        file.unlink(missing_ok=True)
    return None
