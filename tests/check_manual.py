"""Run the manual's Python snippets and ``jaxmed`` commands, page by page, at a tiny size.

``make manual`` runs this. A block whose first line is ``# name.ext`` is saved as that file.
"""

import re
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from PIL import Image

from jaxmed.cli import main
from jaxmed.data import write_phantoms
from jaxmed.report import save_csv

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
DIAGNOSES = {"solid": "glioma", "ring": "meningioma", "healthy": "healthy"}


@pytest.fixture
def names(tmp_path, monkeypatch, read_rows):
    """Make the files that the manual speaks of, and return the variables."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("jax.config.update", lambda *_: None)
    rows = [
        {
            "path": row["path"],
            "label": DIAGNOSES[row["label"]],
            "patient": row["patient"],
            "scanner": "AB"[i % 2],
        }
        for i, row in enumerate(read_rows(write_phantoms(tmp_path, patients=36, slices=2)))
    ]
    save_csv(Path("labels.csv"), rows[:60])
    save_csv(Path("other-hospital.csv"), rows[60:])
    book = openpyxl.Workbook()
    for line in {("patient", "label"): 0} | {(row["patient"], row["label"]): 0 for row in rows}:
        book.active.append(line)
    book.save("diagnoses.xlsx")
    for row in rows:
        Path("export", row["patient"]).mkdir(parents=True, exist_ok=True)
        shutil.copy(row["path"], Path("export", row["patient"]))
    shutil.copytree(Path("export", rows[0]["patient"]), "a_folder")
    Image.open(rows[0]["path"]).save("some.jpg")
    return {
        "images": np.stack([Image.open(row["path"]) for row in rows]),
        "labels": [row["label"] for row in rows],
        "patients": [row["patient"] for row in rows],
        "jaxmed": sys.modules["jaxmed"],
        "__name__": "__main__",
    }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_runs_and_its_links_lead_somewhere(page, names, tiny_jobs, monkeypatch):
    text = page.read_text("utf-8")
    for target in re.findall(r"\]\((?!https:|#)([^)#]+)", text):
        assert (page.parent / target).exists()
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if file := re.match(r"# (\w+\.\w+)\n", code):
            Path(file[1]).write_text(code, "utf-8")
        elif language == "python":
            exec(compile(code, page, "exec"), names)
        for line in re.findall(r"^jaxmed .*", code if language == "sh" else "", re.MULTILINE):
            monkeypatch.setattr(sys, "argv", shlex.split(line, comments=True))
            with pytest.raises(SystemExit) as stop:
                main()
            assert not stop.value.code, line
