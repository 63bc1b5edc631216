import pytest
from scipy import stats

from jaxmed.report.numbers import p_value, percent, probability, rounded, span, with_span


def test_an_interval_is_written_as_a_journal_would_and_always_holds_its_figure():
    def written(right, images):
        interval = stats.binomtest(right, images).proportion_ci()
        return span({"f1": right / images, "intervals": {"f1": interval}}, "f1")

    assert [written(4, 4), written(2000, 2000), written(2, 2000)] == ["40–100", "99–100", "0–1"]


@pytest.mark.parametrize("value", [0.5, 0.031, 3e-4, 2e-7, 0.9996, 1 - 4e-7])
def test_a_probability_keeps_two_digits_of_its_distance_from_certainty(value):
    read = float(probability(value).removesuffix("%")) / 100
    assert min(read, 1 - read) == pytest.approx(min(value, 1 - value), rel=0.05)


@pytest.mark.parametrize("value", [0, -0.00012345678, 2 / 3, 41.0, 987654.3])
def test_a_metric_in_its_own_units_has_four_digits_and_no_exponent(value):
    assert float(rounded(value)) == float(f"{value:.3e}")
    assert "e" not in rounded(value)


def test_what_is_undefined_gets_a_word_and_no_interval():
    scores = {"auc": None, "intervals": {"auc": [None, None]}}
    assert {percent(None), rounded(None), with_span(scores, "auc")} == {"undefined"}
    assert span(scores, "auc") == ""


def test_a_small_p_is_never_written_as_zero():
    assert [*map(p_value, [1e-9, 0.001, 0.0494, 0.456, 1])] == [
        "<0.001",
        "0.001",
        "0.049",
        "0.46",
        "1.00",
    ]
