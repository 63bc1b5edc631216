"""``cases.html``: images beside their Grad-CAM."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image

from jaxmed.report.html import data_uri, page_start, save_page

CASES_START = page_start("cases")

RGB = UInt8[np.ndarray, "height width 3"]
Heatmap = Float[np.ndarray, "rows columns"]


class ExplainedCase(NamedTuple):
    """One image on the page.

    Attributes:
        label: Empty if it is unknown.
        call: The probability of the positive classes and its threshold, if any class is positive.
        maps: Grad-CAM for ``predicted``, the ensemble's first.
    """

    name: str
    label: str
    predicted: str
    probabilities: Mapping[str, float]
    call: tuple[float, float] | None
    picture: RGB
    maps: Mapping[str, Heatmap]

    def views(self) -> dict[str, str]:
        """Return the picture and its overlays. A lone member's would repeat the ensemble's."""
        maps = [*self.maps.items()][len(self.maps) == 2 :]
        overlays = {name: _overlay(self.picture, heat) for name, heat in maps}
        return {name: _jpeg(view) for name, view in {"image": self.picture, **overlays}.items()}


def save_cases(cases: Sequence[ExplainedCase], lead: str, file: Path) -> None:
    """Write the page to ``file``. ``lead`` is its first paragraph."""
    save_page("cases", file, cases=cases, lead=lead)


def _overlay(picture: RGB, heat: Heatmap) -> RGB:
    """Lay the heat over a grey picture, so that no stain can be taken for it."""
    from matplotlib import colormaps

    grey = Image.fromarray(picture).convert("L")
    fine = Image.fromarray(heat.astype(np.float32)).resize(grey.size, Image.Resampling.BILINEAR)
    colours, opacity = (
        colormaps["inferno"](0.3 + 0.65 * np.asarray(fine))[..., :3],
        0.75 * np.asarray(fine)[..., None],
    )
    return (255 * colours * opacity + np.asarray(grey)[..., None] * (1 - opacity)).astype(np.uint8)


def _jpeg(picture: RGB) -> str:
    Image.fromarray(picture).save(file := io.BytesIO(), "JPEG", quality=88)
    return data_uri(file.getvalue(), "jpeg")
