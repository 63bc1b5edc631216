import re
import runpy
import sys
from pathlib import Path

import pytest

from jaxmed.recipes import RECIPES

EXAMPLES = Path(__file__).parents[1] / "examples"
EXPECTED = {
    "add_an_optimizer": r"'Herd': \d",
    "compare_optimizers": r"unshifted mean ranks: {'woa': \d",
    "fit_a_folder": r"accuracy on 12 test images: \d.*\n.*(solid|ring|healthy)",
    "minimise_a_function": r"median over seeds: (0\.000|[\d.]+e-)",
    "tune_your_network": r"test accuracy: 0\.[89]",
    "write_a_recipe": r"{'mobilenetv2': [\d.]+, 'dpcnn': [\d.]+}",
}


@pytest.mark.parametrize("file", sorted(EXAMPLES.glob("*.py")), ids=lambda file: file.stem)
def test_an_example_runs(file, tiny_jobs, phantoms, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(RECIPES, "auto", RECIPES["dpcnn"])
    monkeypatch.setattr(sys, "argv", [file, str(phantoms), str(tmp_path)])
    runpy.run_path(str(file), run_name="__main__")
    assert re.search(EXPECTED[file.stem], capsys.readouterr().out)
