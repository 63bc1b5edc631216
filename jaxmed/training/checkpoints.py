"""Trees of NumPy arrays in Orbax checkpoints, which one process writes or reads by itself."""

import shutil
from pathlib import Path
from typing import Any

import jax

SPARE_BYTES = 1 << 20


def save_arrays(folder: Path, arrays: Any) -> None:
    """The folder appears at once, and only when it is complete."""
    needed = SPARE_BYTES + sum(array.nbytes for array in jax.tree.leaves(arrays))
    if (
        shutil.disk_usage(folder.parent).free < needed
    ):  # Orbax would fail noisily, from its threads.
        raise OSError(f"cannot write {folder}: the disk is full")
    try:
        with _checkpointer() as checkpointer:
            checkpointer.save(folder.absolute(), arrays)
    except ValueError as error:  # How TensorStore reports a failed write.
        cause = str(error).partition(" [source locations")[0]
        raise OSError(f"cannot write {folder}: {cause}") from error


def load_arrays(folder: Path) -> Any:
    with _checkpointer() as checkpointer:
        return checkpointer.restore(folder.absolute())


def _checkpointer() -> Any:
    import orbax.checkpoint as ocp

    me = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(primary_host=me, active_processes={me})
    handler = ocp.PyTreeCheckpointHandler(multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)
