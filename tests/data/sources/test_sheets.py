"""Sheets as people keep them: which column, which worksheet, and what became of each row."""

import pytest
from studies import summary, workbook, write_pictures, write_sheet

import jaxmed
from jaxmed import JaxmedError
from jaxmed.data import list_images, read_dataset

NAMES = [f"{n}.png" for n in range(16)]
EVEN = {"a": 8, "b": 8}


@pytest.fixture
def root(tmp_path):
    write_pictures(tmp_path, NAMES)
    return tmp_path


def manifest(root, header, cells):
    rows = [(name, *cells(n)) for n, name in enumerate(NAMES)]
    return write_sheet(root / "list.csv", f"path,{header}", rows)


def rows_of(numbers, label=lambda n: "ab"[n % 2]):
    return [["path", "label"], *([NAMES[n], label(n)] for n in numbers)]


def test_label_columns_that_differ_are_a_question(root):
    file = manifest(root, "diagnosis,target", lambda n: (("mel", "nv", "unknown")[n % 3], n % 2))
    with pytest.raises(
        JaxmedError, match=r"5 of 'nv'.*--label-column diagnosis or --label-column target"
    ):
        read_dataset(file)
    assert summary(read_dataset(file, label_column="target"))[0] == {"0": 8, "1": 8}


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("target,class", lambda n: (n % 2, "ab"[n % 2])),
        ("diagnosis,label", lambda n: (n % 3, "ab"[n % 2])),
        ("grade,dx", lambda n: (n % 3, "ab"[n % 2])),
        ("category,target", lambda n: ("skin", "ab"[n % 2])),
    ],
)
def test_a_label_column_that_clearly_wins_is_taken(header, cells, root):
    assert summary(read_dataset(manifest(root, header, cells)))[0] == EVEN


def test_a_number_is_one_class_however_it_is_written(root):
    file = manifest(
        root, "label", lambda n: [("-1", "-1.0", "−1", "1", "1.00", "+1", "1,0", "1")[n % 8]]
    )
    assert summary(read_dataset(file))[0] == {"-1": 6, "1": 10}


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (("#REF!", 1), "label #REF! on line 5 is a spreadsheet's error"),
        (("#DIV/0!", 1), "label #DIV/0! on line 5"),
        (("a|b", 1), r"label a\|b on line 5 lists several findings"),
        (("a", "#VALUE!"), "#VALUE! for the patient on line 5"),
        (("a", "1.23457E+11"), r"1.23457E\+11 for the patient on line 5"),
        (("a", "unknown"), "no patient on line 5"),
    ],
)
def test_a_spoilt_cell_is_named(cells, message, root):
    with pytest.raises(JaxmedError, match=message):
        read_dataset(
            manifest(root, "label,patient", lambda n: cells if n == 3 else ("ab"[n % 2], n))
        )


def test_a_measurement_is_not_called_a_class_with_too_few_patients(root):
    found = jaxmed.inspect(manifest(root, "target", lambda n: [20.5 + 1.3 * n]))
    assert "look like a continuous measurement" in found["faults"][0]


@pytest.mark.parametrize("quoted", [{5}, {5, 9}, {14}])
def test_a_stray_quotation_mark_is_named(quoted, root):
    lines = [f"{name},{'ab'[n % 2]}," + '"3 cm' * (n in quoted) for n, name in enumerate(NAMES)]
    (root / "list.csv").write_text("\n".join(["path,label,notes", *lines]))
    with pytest.raises(JaxmedError, match=f"quotation mark on line {min(quoted) + 2}"):
        read_dataset(root / "list.csv")


def test_a_note_may_have_several_lines_and_inch_marks(root):
    file = manifest(root, "label,notes", lambda n: ("ab"[n % 2], 'large, 2" wide,\nand round'))
    assert summary(read_dataset(file))[0] == EVEN


def test_an_image_with_a_row_for_each_box_counts_once(root):
    rows = [
        (name, 9 * box, "ab"[n % 2]) for n, name in enumerate(NAMES) for box in range(1 + n % 2)
    ]
    file = write_sheet(
        root / "list.csv", "path,x,label", [*rows, ("./0.png", 1, "A"), ("1.png", 0, "")]
    )
    for dataset in (read_dataset(file), read_dataset(root, labels=file)):
        assert summary(dataset)[0] == EVEN
        assert (dataset.rows, len(dataset.skipped)) == ({"read": 26, "used": 16, "skipped": 10}, 10)


def test_rows_for_one_image_must_agree_once_classes_are_merged(root):
    file = write_sheet(root / "list.csv", "path,label", [*rows_of(range(16))[1:], ("0.png", "c")])
    with pytest.raises(JaxmedError, match=r"0.png is on lines 2 and 18, and they disagree"):
        read_dataset(file)
    assert summary(read_dataset(file, rename={"c": "a"}))[0] == EVEN


def test_a_manifest_for_prediction_keeps_every_row_in_order(root):
    write_pictures(root, ["series/1.png", "0_mask.png"])
    paths = ["3.png", "series", "0.png", "0_mask.png", "3.png"]
    found = list_images(write_sheet(root / "list.csv", "path", [[path] for path in paths]))
    assert [record.name for record in found.records] == ["3.png", "series/1.png", *paths[2:]]


def test_hidden_worksheets_and_legends_are_passed_over_and_named(root):
    legend = [["label", "meaning"], ["a", "well"], ["b", "ill"]]
    book = workbook(old=rows_of(range(16), lambda n: "a"), legend=legend, new=rows_of(range(16)))
    book["old"].sheet_state, book.active = "hidden", 2
    book.save(root / "list.xlsx")
    dataset = read_dataset(root / "list.xlsx")
    assert summary(dataset)[0] == EVEN
    assert dataset.skipped == [("old", "a hidden worksheet"), ("legend", "another worksheet")]


def test_two_worksheets_of_rows_are_a_question(root):
    workbook(May=rows_of(range(10)), June=rows_of(range(10, 16))).save(file := root / "list.xlsx")
    with pytest.raises(
        JaxmedError, match=r"'June' \(6 rows\).*--worksheet May or --worksheet June"
    ):
        read_dataset(file)
    assert [len(read_dataset(file, worksheet=name)) for name in ("june", "*")] == [6, 16]


def test_a_merged_cell_labels_every_row_that_it_spans(root):
    book = workbook(only=[["Our study"], *rows_of(range(16), lambda n: "ab"[n // 8])])
    for cells in ("A1:B1", "B3:B10", "B11:B18"):
        book["only"].merge_cells(cells)
    book.save(root / "list.xlsx")
    assert summary(read_dataset(root / "list.xlsx"))[0] == EVEN


def test_by_refuses_a_column_of_patients(root):
    file = manifest(root, "label,patient,MRN", lambda n: ("ab"[n % 2], n, n))
    with pytest.raises(JaxmedError, match="names no patient or file, not 'MRN'"):
        read_dataset(file, by="MRN")


def test_by_counts_the_values_of_a_column_that_has_too_many(tmp_path):
    write_pictures(tmp_path, names := [f"{n}.png" for n in range(31)])
    file = write_sheet(
        tmp_path / "list.csv", "path,label,age", [(f, "a", n) for n, f in enumerate(names)]
    )
    with pytest.raises(JaxmedError, match="at most 30 values, and 'age' has 31"):
        read_dataset(file, by="age")


@pytest.mark.parametrize("label", ["#NV", "#ÜBERLAUF!", "-"])
def test_what_stands_for_no_label_is_not_a_class(label, root):
    file = manifest(root, "label", lambda n: [("a", "b", label)[n % 3]])
    with pytest.raises(JaxmedError, match=f"the label {label} on line 4"):
        read_dataset(file)


@pytest.mark.parametrize("labels", [("no tumor", "no_tumor", "glioma"), ("1", "TRUE", "0")])
def test_two_ways_to_write_a_class_are_a_question(labels, root):
    file = manifest(root, "label", lambda n: [labels[n % 3]])
    with pytest.raises(JaxmedError, match="may be one class"):
        read_dataset(file)
    assert len(read_dataset(file, rename={labels[1]: labels[0]}).classes) == 2
    assert len(read_dataset(file, rename={labels[1]: labels[1]}).classes) == 3


def test_signs_are_classes(root):
    file = manifest(root, "label", lambda n: [("-", "+", "HER2-", "HER2+")[n % 4]])
    assert len(read_dataset(file).classes) == 4


def test_labels_that_are_mostly_unknown_have_a_rival(root):
    names = ("melanoma", "nevus", "unknown", "unknown")
    file = manifest(root, "dx,cancer", lambda n: [names[n % 4], int(n % 4 == 0)])
    with pytest.raises(JaxmedError, match="--label-column dx or --label-column cancer"):
        read_dataset(file)


def test_an_empty_column_of_labels_is_called_empty(root):
    with pytest.raises(JaxmedError, match="its column 'label' is empty"):
        read_dataset(manifest(root, "label,patient", lambda n: ["", n]))
