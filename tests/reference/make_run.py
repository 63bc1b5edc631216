"""Write a tiny run in the current format. Never rewrite the run of a released format.

PYTHONPATH=tests python tests/reference/make_run.py
"""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from tiny_members import from_scratch

import jaxmed
from jaxmed.data import write_phantoms
from jaxmed.recipes.woaenet import woaenet
from jaxmed.runs.schema import FORMAT
from jaxmed.search import Choice


def tiny(budget):
    """Networks without a trunk, whose weights would take megabytes."""
    lvm = woaenet(budget)[2]
    sizes = dict.fromkeys(["units", "filters1", "filters2", "filters3"], Choice(4))
    return (replace(lvm, space={**lvm.space, **sizes}, inner_folds=2), *from_scratch())


if __name__ == "__main__":
    out = Path(__file__).with_name(f"run-format-{FORMAT}")
    with tempfile.TemporaryDirectory() as scratch:
        manifest = write_phantoms(Path(scratch), patients=15, slices=1)
        jaxmed.fit(manifest, tiny, budget="quick", out=out, generations=1, positive="ring")
        (out / "model" / "commit_success.txt").write_text("")  # Orbax notes the local path here.
        shutil.rmtree(out / "figures")  # Nothing reads these or the pages.
        for page in out.glob("*.html"):
            page.unlink()
        (out / "images").mkdir()
        for line in (out / "predictions.csv").read_text().splitlines()[1:]:
            shutil.copy(Path(scratch, line.split(",")[0]), out / "images")
