"""Trees of NumPy arrays in Orbax checkpoints, which one process writes or reads by itself.

Orbax reads a path as a glob and as a URL, and writes it into the checkpoint. So it only ever sees
a temporary folder, and the user's folder may have any name.
"""

import shutil
import tempfile
from pathlib import Path
from typing import Any

import jax

SPARE_BYTES = 1 << 20


def save_arrays(folder: Path, arrays: Any) -> None:
    """The folder appears at once, and only when it is complete."""
    needed = SPARE_BYTES + sum(array.nbytes for array in jax.tree.leaves(arrays))
    # After a failed write, Orbax's threads may still add files, and that must not hide the cause.
    temporary = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    with temporary as scratch, _checkpointer() as checkpointer:
        for place in (folder.parent, scratch):
            if shutil.disk_usage(place).free < needed:  # Orbax would fail noisily, from threads.
                raise OSError(f"cannot write {folder}: the disk of {place} is full")
        try:
            checkpointer.save(saved := Path(scratch, "arrays"), arrays)
        except ValueError as error:  # How TensorStore reports a failed write.
            cause = str(error).partition(" [source locations")[0]
            raise OSError(f"cannot write {folder}: {cause}") from error
        (saved / "commit_success.txt").write_text("")
        draft = folder.with_name(f"{folder.name}.partial")
        shutil.rmtree(draft, ignore_errors=True)
        shutil.copytree(saved, draft, copy_function=shutil.copyfile).rename(folder)


def load_arrays(folder: Path) -> Any:
    with tempfile.TemporaryDirectory() as scratch, _checkpointer() as checkpointer:
        return checkpointer.restore(shutil.copytree(folder, Path(scratch, "arrays")))


def _checkpointer() -> Any:
    import orbax.checkpoint as ocp

    me = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(primary_host=me, active_processes={me})
    handler = ocp.PyTreeCheckpointHandler(multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)
