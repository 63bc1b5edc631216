"""A comparison of optimizers, from its arguments to its folder."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from jaxmed import report
from jaxmed.data import Data
from jaxmed.errors import JaxmedError, check_whole, listing, lookup
from jaxmed.experiments import figures, finished_runs, standings
from jaxmed.experiments.ranking import rank_optimizers
from jaxmed.experiments.runner import Curves, run_comparison, run_names
from jaxmed.experiments.suites import Suite, find_problems, tuning_problem
from jaxmed.optim import OPTIMIZERS, Algorithm, find_optimizer, optimizer_name
from jaxmed.progress import SILENT, Progress, as_progress
from jaxmed.recipes import Recipe
from jaxmed.runs.records import library_versions
from jaxmed.search import Search
from jaxmed.storage import cache
from jaxmed.storage.folders import claimed, staged

SOLVED = 1e-8  # Errors below this tie in ranks and tests, or rounding would decide them.


@dataclass(frozen=True)
class Comparison:
    """What ``jaxmed.compare`` returns.

    Attributes:
        results: A row for each run, as in ``results.csv``.
        views: Curves and rankings, under ``"shifted"`` (if any problem can be) and ``"unshifted"``.
    """

    results: Sequence[Mapping[str, Any]] = field(repr=False)
    views: Mapping[str, standings.Standings] = field(repr=False)

    @property
    def summary(self) -> list[dict[str, Any]]:
        """Means, deviations, ranks and verdicts, as in ``summary.csv``."""
        return standings.summary_rows(self.views)

    @property
    def statistics(self) -> dict[str, Any]:
        """Mean ranks and tests for each view, as in ``comparison.json``."""
        return {name: standings.statistics(view) for name, view in self.views.items()}


def compare(
    optimizers: Sequence[str | Algorithm] | None = None,
    suite: Suite = "classic",
    *,
    problems: Sequence[str] | None = None,
    runs: int | None = None,
    evaluations: int | None = None,
    population: int | None = None,
    dimensions: int | None = None,
    seed: int = 0,
    out: str | Path | None = None,
    overwrite: bool = False,
    data: Data | None = None,
    recipe: str | Recipe = "woaenet",
    member: str | None = None,
    budget: str = "standard",
    weights: str | Path | None = None,
    progress: Progress | bool = SILENT,
    **options: Any,
) -> Comparison:
    """Run optimizers on problems over many seeds, at equal numbers of evaluations.

    Args:
        optimizers: By default, all that have a short name. Random search is always added. Wins
            and losses are counted against the first.
        suite: ``"classic"``, ``"bbob"``, ``"tuning"``, ``"file.py:name"``, or ``Problem``s.
        problems: The names of the suite's problems to keep.
        runs: How many seeds each optimizer gets on each problem: 30, or 10 for ``"tuning"``.
        evaluations: The budget of each run, rounded down to whole generations: 15,000, or 60 for
            ``"tuning"``.
        population: The candidates in a generation: 30, or 6 for ``"tuning"``.
        dimensions: For the functions of ``"classic"`` (30) and ``"bbob"`` (10) that scale.
        seed: The first run's seed. The others count up from it.
        out: A folder for the tables and figures. Without one, nothing is saved. The runs that
            are finished there are kept, if the comparison was interrupted or gains an optimizer.
        overwrite: Whether a different comparison that is already in ``out`` may be replaced.
        data: The labelled images on which ``"tuning"`` searches for the hyperparameters of one
            ``member`` of a ``recipe``, at a ``budget``. Those and ``weights`` are as in ``fit``.
        progress: ``True`` shows it on standard error. A ``Progress`` of your own is told it.
        options: How to read ``data``, as in ``fit``.

    Returns:
        The result of every run, with the optimizers' ranks and the tests between them.

    Example:
        >>> import jaxmed
        >>> bowl = jaxmed.Problem("bowl", lambda x: x @ x, [-1, -1], [2, 2])
        >>> comparison = jaxmed.compare(["gwo"], [bowl], runs=3, evaluations=300)
        >>> best = min(comparison.results, key=lambda run: run["best_fitness"])
        >>> len(comparison.results), best["optimizer"]
        (6, 'gwo')
    """
    is_tuning = suite == "tuning"
    defaults = (10, 60, 6) if is_tuning else (30, 15_000, 30)
    given = zip((runs, evaluations, population), defaults, strict=True)
    runs, evaluations, population = (usual if value is None else value for value, usual in given)
    check_whole("runs", runs, 1, 10_000)
    check_whole("population", population, 1, 100_000)
    check_whole("evaluations", evaluations, population, 100_000 * population)
    check_whole("seed", seed, 0, 2**30)
    if dimensions is not None:
        check_whole("dimensions", dimensions, 1, 100_000)
        if suite not in ("classic", "bbob"):
            raise JaxmedError("dimensions can be set only for the classic and bbob suites")
    if is_tuning != (data is not None):
        raise JaxmedError(f"the tuning suite, and no other, takes DATA: the suite is {suite!r}")
    if options and not is_tuning:
        raise JaxmedError(f"{listing(options)} can be set only for the tuning suite")
    kinds, progress = _named(optimizers), as_progress(progress)
    for kind in kinds.values():
        Search(kind, population).check()

    extends = out is not None and Path(out, finished_runs.FILE).expanduser().is_file()
    with claimed(out, "comparison", overwrite or extends) as folder, cache.capped():
        tuned: dict[str, Any] = {}
        if data is None:
            chosen = find_problems(suite, dimensions)
        else:
            problem, tuned = tuning_problem(
                data, recipe, member, budget, seed, weights, progress, **options
            )
            chosen = [problem]
        if _listed(problems):
            by_name = {problem.name: problem for problem in chosen}
            chosen = [lookup(by_name, name, "problem") for name in dict.fromkeys(_listed(problems))]
        seeds, generations = range(seed, seed + runs), evaluations // population
        settings = {
            "suite": suite if isinstance(suite, str) else None,
            "dimensions": {p.name: np.broadcast(p.lower, p.upper).size for p in chosen},
            "runs": int(runs),
            "seed": int(seed),
            "population": int(population),
            "evaluations": int(generations * population),
        }
        job = settings | tuned | {"version of": library_versions()}
        with finished_runs.finished_runs(folder, job, run_names(kinds, chosen), overwrite) as store:
            names = {*store.names.values()}
            if kept := len(names & store.known.keys()):
                progress.note(f"Keeping {kept * runs:,} runs that had finished.")
            curves = run_comparison(kinds, chosen, seeds, population, generations, store, progress)
            comparison = _tabulate(curves, seeds, population)
            if empty := sum(row["best_fitness"] == np.inf for row in comparison.results):
                progress.note(f"{empty} runs found nothing: every value was NaN or infinite.")
            if folder is not None:
                with staged(folder, "comparison", progress) as staging:
                    _save(staging, comparison, settings | {"optimizers": list(kinds)})
                    finished_runs.save_curves(
                        staging, job, {n: store.known[n] for n in sorted(names)}
                    )
    return comparison


def _listed(names: Sequence[Any] | None) -> Sequence[Any]:
    """Take a sequence as it is, and a string as names between commas."""
    if isinstance(names, str):
        return [name.strip() for name in names.split(",") if name.strip()]
    return names or []


def _named(optimizers: Sequence[str | Algorithm] | None) -> dict[str, Algorithm]:
    kinds: dict[str, Algorithm] = {}
    for optimizer in [*(_listed(optimizers) or OPTIMIZERS), "random"]:
        name, kind = optimizer_name(optimizer), find_optimizer(optimizer)
        if kinds.setdefault(name, kind) is not kind:
            raise JaxmedError(f"two different optimizers are called {name}")
    if len(kinds) < 2:
        raise JaxmedError("name an optimizer to compare with random search")
    return kinds


def _tabulate(curves: Sequence[Curves], seeds: Sequence[int], population: int) -> Comparison:
    evaluations = population * np.arange(1, curves[0].best.shape[1] + 1)
    results = [
        {
            "optimizer": one.optimizer,
            "problem": one.problem,
            "shifted": one.shifted,
            "seed": seed,
            "evaluations": int(evaluations[-1]),
            "best_fitness": float(best),
        }
        for one in curves
        for seed, best in zip(seeds, one.best[:, -1], strict=True)
    ]
    found = {(one.problem, one.optimizer, one.shifted): one for one in curves}
    optimizers = list(dict.fromkeys(one.optimizer for one in curves))
    problems = list(dict.fromkeys(one.problem for one in curves))

    def view(shifted: bool) -> standings.Standings:
        grid = [
            [found.get((p, o, shifted), found[p, o, False]) for o in optimizers] for p in problems
        ]
        best = np.array([[one.best for one in row] for row in grid])
        floors = np.array([SOLVED if row[0].is_error else -np.inf for row in grid])
        ranking = rank_optimizers(np.maximum(best[..., -1], floors[:, None, None]))
        shifts = [row[0].shifted for row in grid]
        return standings.Standings(optimizers, problems, shifts, evaluations, best, ranking)

    views = {"shifted": view(True)} if any(one.shifted for one in curves) else {}
    return Comparison(results, views | {"unshifted": view(False)})


def _save(folder: Path, comparison: Comparison, settings: Mapping[str, Any]) -> None:
    report.save_csv(folder / "results.csv", comparison.results)
    report.save_csv(folder / "summary.csv", comparison.summary)
    content = {"settings": settings, **comparison.statistics, "versions": library_versions()}
    (folder / "comparison.json").write_text(json.dumps(content, indent=2, default=int) + "\n")
    for name, view in comparison.views.items():
        (folder / f"{name}-table.tex").write_text(standings.latex_table(view), "utf-8")
        figures.save_convergence(view, folder / f"{name}-convergence.pdf")
        figures.save_critical_difference(view, folder / f"{name}-critical-difference.pdf")
