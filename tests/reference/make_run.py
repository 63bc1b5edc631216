"""Write a tiny run in the current format. Never rewrite the run of a released format."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import jaxmed
from jaxmed.data import write_phantoms
from jaxmed.pipeline.run_folder import FORMAT
from jaxmed.recipes import woaenet
from jaxmed.search import Choice


def tiny(budget):
    """LVM alone: a trunk's weights would take megabytes."""
    lvm = woaenet(budget)[-1]
    sizes = dict.fromkeys(["units", "filters1", "filters2", "filters3"], Choice(4))
    return (replace(lvm, space={**lvm.space, **sizes}),)


if __name__ == "__main__":
    out = Path(__file__).with_name(f"run-format-{FORMAT}")
    with tempfile.TemporaryDirectory() as scratch:
        manifest = write_phantoms(Path(scratch), patients=9, slices=1)
        jaxmed.fit(manifest, tiny, budget="quick", out=out, population=2, generations=1)
        (out / "model" / "commit_success.txt").write_text("")  # Orbax notes the local path here.
        (out / "images").mkdir()
        for line in (out / "predictions.csv").read_text().splitlines()[1:]:
            shutil.copy(Path(scratch, line.split(",")[0]), out / "images")
