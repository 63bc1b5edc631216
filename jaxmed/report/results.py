"""What a report is handed: a run's own files, already parsed."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

Scores = Mapping[str, Any]


class Results(NamedTuple):
    """``description`` is ``run.json``, and ``trials`` are the rows of ``trials.csv``."""

    description: Mapping[str, Any]
    metrics: Scores
    trials: Sequence[Mapping[str, str]]
    name: str = ""

    @property
    def is_external(self) -> bool:
        return "external" in self.description

    @property
    def data(self) -> Mapping[str, Any]:
        """The data that it was tested on."""
        return self.description["external" if self.is_external else "data"]

    @property
    def recipe(self) -> str:
        return self.description["settings"]["recipe"].partition(" ")[0]

    @property
    def fitted_images(self) -> int:
        """How many images the saved model trained and validated on."""
        parts = self.description["data"]["parts"].items()
        return sum(part["images"] for name, part in parts if name not in ("test", "left out"))


def unit_of(metrics: Scores) -> str:
    """Return the word for what was kept together, such as "patient". Format 1 does not say."""
    return metrics.get("unit", metrics["split_by"])


def has_threshold(scores: Scores) -> bool:
    """Whether a threshold made the calls. In format 1 it made only ``operating_point``'s."""
    return "thresholds" in scores.get("operating_point", {})


class ModelRow(NamedTuple):
    """``role`` is member, ensemble or baseline. ``comparison`` is with the ensemble."""

    name: str
    role: str
    scores: Scores
    comparison: Mapping[str, float] | None


def model_rows(metrics: Scores) -> list[ModelRow]:
    """List the members, the ensemble and the baselines. A lone member is the ensemble."""

    def rows(role: str) -> list[ModelRow]:
        models = metrics[f"{role}s"].items()
        return [ModelRow(name, role, own, metrics["comparisons"].get(name)) for name, own in models]

    first, *others = members = rows("member")
    ensemble = ModelRow("ensemble" if others else first.name, "ensemble", metrics, None)
    return [*(members if others else []), ensemble, *rows("baseline")]
