"""Every output of ``predict`` can be replaced by the next, until somebody edits it."""

import numpy as np
import pytest

from jaxmed.report import save_csv
from jaxmed.runs.edits import is_untouched
from jaxmed.targets import Classes
from jaxmed.targets.classes.calls import Calls
from jaxmed.targets.classes.rules import OperatingPoint

PLAIN = ("benign", "cancer", "normal")
ODD = [("-1", "+", "=a"), ("a;b;c;d;e;f;g", "a\tb", 'a,"b"'), ("'=a", "\udce9", "positive")]
PROBABILITIES = np.random.default_rng(0).dirichlet([1, 1, 1], 60).astype(np.float32)


def predictions(classes=PLAIN, positive=(), by_patient=False):
    rule = OperatingPoint(positive, 0.2, 0.3) if positive else Calls
    answers, name = rule(PROBABILITIES), {"path": "=a, b;\n\udce9.png"}
    if by_patient:
        answers = answers.by_patient(np.arange(60) // 2)[1]
        name = {"patient": "-07a", "images": 2, "first_path": "a.png"}
    rows = Classes(classes).table(answers)
    blank = [] if by_patient else [dict.fromkeys(rows[0])]
    return [name | cells for cells in blank + rows]


@pytest.fixture
def can_be_replaced(tmp_path):
    def check(rows):
        save_csv(tmp_path / "out.csv", rows)
        return is_untouched(tmp_path / "out.csv")

    return check


@pytest.mark.parametrize("by_patient", [False, True])
@pytest.mark.parametrize("positive", [(), (1,), (0, 1)])
@pytest.mark.parametrize("classes", [PLAIN, *ODD], ids=range(4))
def test_an_untouched_output_can_be_replaced(classes, positive, by_patient, can_be_replaced):
    assert can_be_replaced(predictions(classes, positive, by_patient))


def test_so_can_one_of_version_0_2_whose_class_ignored_the_call(can_be_replaced):
    rows = predictions()[1:]
    assert can_be_replaced([row | {"positive": row["p_cancer"] >= 0.2} for row in rows])


@pytest.mark.parametrize(
    ("was", "edit"),
    [
        (None, {"predicted": "ask the ward"}),
        ("benign", {"predicted": "cancer"}),
        ("benign", {"predicted": "normal"}),
        ("benign", {"positive": True}),
        ("benign", {"positive": "perhaps"}),
        ("benign", {"predicted": "cancer", "positive": True}),
        ("cancer", {"predicted": "benign", "positive": False}),
    ],
)
def test_a_corrected_call_is_kept(was, edit, can_be_replaced):
    rows = predictions(positive=(1,))
    next(row for row in rows if row["predicted"] == was).update(edit)
    assert not can_be_replaced(rows)


@pytest.mark.parametrize("content", [b"path,predicted,p_a,p_b\n", b"path,predicted,\xff\n1,2,3\n"])
def test_a_file_that_only_begins_like_one_is_kept(content, tmp_path):
    (tmp_path / "out.csv").write_bytes(content)
    assert not is_untouched(tmp_path / "out.csv")
