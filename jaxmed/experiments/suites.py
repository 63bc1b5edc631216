"""The problems that a comparison can be asked for by name."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxmed.data import Data, read_dataset, split_dataset
from jaxmed.data.audit.announcing import announce
from jaxmed.data.split import identify
from jaxmed.data.transforms.scaling import apply_scale, learn_scale
from jaxmed.errors import JaxmedError, lookup
from jaxmed.experiments.bbob import bbob_suite
from jaxmed.experiments.classic import classic_suite
from jaxmed.experiments.problem import Problem, TuningProblem
from jaxmed.learning import Context
from jaxmed.learning.learners.gradient_descent import make_trainers
from jaxmed.learning.untrained import UntrainedModel
from jaxmed.plugins import is_reference, load_reference
from jaxmed.progress import SILENT, Progress
from jaxmed.recipes import Recipe, recipe_members
from jaxmed.search.networks import repeated_search
from jaxmed.targets import Classes

FUNCTION_SUITES = {"classic": classic_suite, "bbob": bbob_suite}

Suite = str | Problem | Sequence[Problem]


def find_problems(suite: Suite, dimensions: int | None) -> list[Problem]:
    """Return a suite of functions by name, from ``file.py:name``, or as it was given."""
    if isinstance(suite, str) and not is_reference(suite):
        if suite not in FUNCTION_SUITES:
            raise JaxmedError(
                f"unknown suite {suite!r}: choose from classic, bbob, tuning, or file.py:name"
            )
        return FUNCTION_SUITES[suite](*[] if dimensions is None else [dimensions])
    found: Any = load_reference(suite) if isinstance(suite, str) else suite
    problems = list(found) if isinstance(found, list | tuple) else [found]
    if not problems or not all(isinstance(problem, Problem) for problem in problems):
        raise JaxmedError(f"the suite must be a jaxmed.Problem or a list of them, not {found!r}")
    if len({problem.name for problem in problems}) < len(problems):
        raise JaxmedError("two problems have the same name")
    return problems


def tuning_problem(
    data: Data,
    recipe: str | Recipe = "woaenet",
    member: str | None = None,
    budget: str = "standard",
    seed: int = 0,
    weights: str | Path | None = None,
    progress: Progress = SILENT,
    **options: Any,
) -> tuple[Problem, dict[str, Any]]:
    """Return a member's real search as a problem: from its space to the validation loss.

    The split and the training key are fixed, so every optimizer meets the same function. The
    test images are not used. By default the member is the recipe's first. Beside the problem
    comes what it depends on.
    """
    members = {one.name: one for one in recipe_members(recipe, budget)}
    chosen = lookup(members, member or next(iter(members)), "member")
    if not (chosen.space and chosen.network):
        raise JaxmedError(f"{chosen.name} has no hyperparameters to search: choose another recipe")
    dataset = read_dataset(data, progress, **options)
    model, target = UntrainedModel.of(chosen.sized(len(dataset)), weights), Classes.of(dataset)
    split, context = split_dataset(dataset, seed), Context(inherited=model.inherited)
    announce(dataset, split, progress)
    dataset = apply_scale(dataset, learn_scale(dataset, split.fitted))
    folds, key = [model.fold(dataset, split, target, progress)], jax.random.key(seed)
    trainers = make_trainers(chosen.network, chosen.largest(), folds, target, key, context)
    search = repeated_search(chosen.space, chosen.candidate, trainers, chosen.search_stage())
    side = np.ones(len(chosen.space))
    identity = {"data": identify(dataset, [split]), "member": model.identity}
    return TuningProblem(chosen.name, search, -side, side, jit=False), identity  # type: ignore[arg-type]
