import base64
import io
import re

import numpy as np
import pytest
from PIL import Image

from jaxmed.report import CASES_START, ExplainedCase, save_cases

TOP_LEFT = np.pad(np.ones((1, 1)), (0, 3))
CASE = ExplainedCase(
    name="scan.png",
    label="well",
    predicted="ill",
    probabilities={"well": 0.004, "other": 0.006, "ill": 0.99},
    call=None,
    picture=np.full((64, 64, 3), (0, 0, 255), np.uint8),
    maps={"ensemble": TOP_LEFT, "lvm": TOP_LEFT},
)


@pytest.fixture
def page(tmp_path):
    def write(lead="", **changes):
        save_cases([CASE._replace(**changes)], lead, tmp_path / "cases.html")
        return (tmp_path / "cases.html").read_text("utf-8")

    return write


def words(page):
    return " ".join(re.sub(r"<[^>]*>|&nbsp;", " ", page.partition("<article>")[2]).split())


def test_a_case_has_its_verdict_and_the_probabilities_that_matter(page):
    assert page().startswith(CASES_START)
    assert words(page()).startswith("Wrong: well, called ill scan.png ill 99.0% · well 0.4% image")
    assert words(page(label="ill")).startswith("Right: ill scan.png ill 99.0% image")
    assert words(page(label="")).startswith("ill scan.png")


@pytest.mark.parametrize(("risk", "said"), [(0.3, "30.0%, at or above"), (0.29, "29.0%, below")])
def test_a_call_is_set_beside_its_threshold(risk, said, page):
    assert f"{said} the threshold of 30.0%" in words(page(call=(risk, 0.3)))


def test_heat_colours_its_own_corner_of_a_grey_picture(page):
    views = re.findall(r'base64,([^"]*)" alt="([^"]*)"', page())
    assert [name for _, name in views] == ["image", "lvm"]  # The ensemble's would repeat it.
    plain, heated = (np.array(Image.open(io.BytesIO(base64.b64decode(v))), int) for v, _ in views)
    np.testing.assert_allclose(plain, CASE.picture, atol=3)
    np.testing.assert_allclose(heated[40:], 0.114 * 255, atol=3)  # The luma of blue.
    assert heated[2, 2, 0] > 150 > heated[2, 2, 2]


def test_a_users_text_is_never_markup(page):
    text = '<i>"a" & b'
    maps = dict.fromkeys(["ensemble", "other", text], TOP_LEFT)
    written = page(text, name=text, label=text, probabilities={text: 1}, maps=maps)
    assert "<i>" not in written
    assert written.count("&lt;i&gt;&#34;a&#34; &amp; b") == 6
