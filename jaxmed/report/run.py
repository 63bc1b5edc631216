"""What a report is handed: a run's own files, already parsed."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

Scores = Mapping[str, Any]


class Run(NamedTuple):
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
    def searches(self) -> dict[str, list[Mapping[str, str]]]:
        """The saved model's trials, for each member that had a choice."""
        members, final = self.description["members"], [t for t in self.trials if not t["fold"]]
        found = {name: [t for t in final if t["member"] == name] for name in members}
        return {name: trials for name, trials in found.items() if len(trials) > 1}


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
