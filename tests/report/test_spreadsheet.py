import pytest

from jaxmed.report import read_csv, save_csv


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", "-1+2"])
def test_a_formula_is_disarmed_in_cells_and_in_headings(text, tmp_path):
    save_csv(file := tmp_path / "table.csv", [{text: text}])
    assert file.read_text().splitlines() == [f"'{text}"] * 2


@pytest.mark.parametrize("text", ["-1", "+", "-0.5", "a=b", 'say "a, b"', "two\nlines", "阳性"])
def test_any_other_text_comes_back_as_it_was(text, tmp_path):
    save_csv(file := tmp_path / "table.csv", [{"label": text, "p": -1e-9}])
    assert read_csv(file) == [{"label": text, "p": "-1e-09"}]


def test_a_file_name_that_is_not_utf_8_is_spelt_out(tmp_path):
    name = b"caf\xe9.png".decode(errors="surrogateescape")
    save_csv(file := tmp_path / "table.csv", [{"path": name}])
    assert file.read_bytes() == b"path\ncaf\\udce9.png\n"
