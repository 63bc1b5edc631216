"""What a command sets up before its job. The library itself changes no global setting."""

import os
import sys
import time
import zlib
from pathlib import Path
from typing import TYPE_CHECKING

from jaxmed.errors import JaxmedError

if TYPE_CHECKING:
    from jaxmed.progress import Progress


def begin(distributed: bool = False) -> "Progress":
    """Join any other processes, keep compiled programs between commands, and return the display."""
    import jax

    if distributed:
        try:
            jax.distributed.initialize()
        except ValueError as error:
            raise JaxmedError(f"--distributed needs a launcher, such as srun: {error}") from error

    from jaxmed import hosts
    from jaxmed.cli.display import Display
    from jaxmed.progress import SILENT
    from jaxmed.training.cache import cache_folder

    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        (programs := cache_folder() / "programs").mkdir(mode=0o700, exist_ok=True)
        jax.config.update("jax_compilation_cache_dir", str(programs))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.02)
    return Display() if hosts.is_lead() else SILENT


def default_folder(name: str) -> Path:
    """Return a new folder in ``runs/``, unless the same command left one unfinished there."""
    command = f"{zlib.crc32(ascii(sys.argv[1:]).encode()):08x}"[:6]
    journals = Path("runs").glob(f"*-{command}/.unfinished-*/*.json")
    new = Path("runs", f"{name}-{time.strftime('%Y%m%d-%H%M%S')}-{command}")
    return max((journal.parents[1] for journal in journals), default=new)
