"""What a report is handed: a run's own files, already parsed."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

Metrics = Mapping[str, Any]


class Results(NamedTuple):
    """One run, or one evaluation of a run on external data.

    Attributes:
        description: The content of ``run.json``, or of ``evaluation.json``.
        metrics: The content of ``metrics.json``.
        trials: The rows of ``trials.csv``.
        name: What it is called on a page that has several runs.
    """

    description: Mapping[str, Any]
    metrics: Metrics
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


def has_classes(metrics: Metrics) -> bool:
    """Whether the run is a classification, whose report has more parts than any other."""
    return "classes" in metrics


def metric_names(metrics: Metrics) -> list[str]:
    """Name what a run without classes was scored by, such as ``["mae"]``."""
    return [*next(iter(metrics["members"].values()))]


def unit_of(metrics: Metrics) -> str:
    """Return the word for what was kept together, such as "patient". Format 1 does not say."""
    return metrics.get("unit", metrics["split_by"])


class ModelRow(NamedTuple):
    """``role`` is member, ensemble or baseline. ``comparison`` is with the ensemble."""

    name: str
    role: str
    scores: Metrics
    comparison: Mapping[str, float] | None


def model_rows(metrics: Metrics) -> list[ModelRow]:
    """List the members, the ensemble and the baselines. A lone member is the ensemble."""

    def rows(role: str) -> list[ModelRow]:
        models, comparisons = metrics[f"{role}s"].items(), metrics.get("comparisons", {})
        return [ModelRow(name, role, own, comparisons.get(name)) for name, own in models]

    first, *others = members = rows("member")
    ensemble = ModelRow("ensemble" if others else first.name, "ensemble", metrics, None)
    return [*(members if others else []), ensemble, *rows("baseline")]
