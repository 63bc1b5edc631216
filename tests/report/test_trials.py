import numpy as np
import pytest

from jaxmed.report.trials import read_trials

SPACE = {
    "rate": {"type": "Log", "low": 1e-4, "high": 1},
    "batch": {"type": "Choice", "options": [16, 64]},
    "flip": {"type": "Choice", "options": [False, True]},
    "depths": {"type": "Choice", "options": [[2], [2, 2]]},
}


def rows(*lines):
    names = ["member", "fold", "generation", "fitness", *SPACE]
    return [dict(zip(names, line.split(";"), strict=False)) for line in lines]


@pytest.mark.parametrize(
    "saved",
    [
        rows("a;;2;0.5;0.001;64;True;(2, 2)", "a;;10;0.25;0.1;16;False;(2,)"),
        rows("a;;10;2,50E-01;0,1;16.0;FALSE;(2,)", "a;;2;0,5;1,00E-03;64,0;TRUE;(2, 2)"),
    ],
    ids=["as written", "sorted and saved by a spreadsheet"],
)
def test_the_saved_models_search_is_read_in_its_order(saved):
    trials = read_trials([*rows("b;;0;9", "a;1;0;9"), *saved], "a", SPACE)
    assert trials.fitness.tolist() == [0.5, 0.25]
    values = {name: own.tolist() for name, own in trials.values.items()}
    assert values == {"rate": [0.001, 0.1], "batch": [1, 0], "flip": [1, 0], "depths": [1, 0]}


def test_a_spoilt_or_missing_cell_is_nan():
    trials = read_trials(rows("a;;0;#NUM!;1-Jan;32", "a;;1;2"), "a", SPACE)
    np.testing.assert_equal(trials.fitness, [np.nan, 2])
    assert np.isnan([*trials.values.values()]).all()


@pytest.mark.parametrize("saved", [[], rows("a;;0;1"), rows("a;;0;inf", "a;;1;")])
def test_there_is_no_search_without_two_candidates_and_a_finite_loss(saved):
    assert read_trials(saved, "a", SPACE) is None
