"""From one split of the data to its ensemble, and then to its answers on the test set."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import PRNGKeyArray

from jaxmed.data import Dataset, Split, inner_splits
from jaxmed.data.transforms.scaling import apply_scale, learn_scale
from jaxmed.learning.ensemble import Ensemble
from jaxmed.learning.learners import Context
from jaxmed.learning.model import Model, vote
from jaxmed.learning.untrained import UntrainedModel
from jaxmed.progress import Progress
from jaxmed.targets import Predictions, Rule, Target


def fit_ensemble(
    untrained: Sequence[UntrainedModel],
    dataset: Dataset,
    split: Split,
    target: Target,
    keys: Mapping[str, PRNGKeyArray],
    seed: int,
    context: Context,
) -> tuple[Ensemble, dict[str, Model]]:
    """Fit each model and the rules, without reading ``split.test``.

    Beside the ensemble come all the models, the baselines included.

    Args:
        keys: One for each model, by its name.
        seed: Deals the inner folds.
    """
    scale = learn_scale(dataset, split.fitted)
    target = target.fit(target.encode(dataset)[split.fitted])
    scaled, models, held_out = apply_scale(dataset, scale), dict[str, Model](), {}
    for one in untrained:
        name, folds = one.member.name, inner_splits(dataset, split, one.member.inner_folds, seed)
        own = replace(context, journal=context.journal.under(name))
        models[name], held_out[name] = one.fit(scaled, folds, target, keys[name], own)

    @functools.cache
    def rule(*names: str) -> Rule:
        votes = np.stack([held_out[name] for name in names])
        rows = np.flatnonzero(np.isfinite(votes).all(axis=(0, 2)))
        out_of_fold = all(len(models[name].fitted.parameters) > 1 for name in names)
        return target.calibrate(votes[:, rows], rows, dataset, split, out_of_fold)

    voters = [one.member.name for one in untrained if not one.member.baseline]
    members, alone = {name: models[name] for name in voters}, {name: rule(name) for name in models}
    return Ensemble(target, members, rule(*voters), alone, scale), models


def predict_rows(
    ensemble: Ensemble,
    models: Mapping[str, Model],
    dataset: Dataset,
    rows: np.ndarray,
    progress: Progress,
) -> Predictions:
    """Answer for rows of the data set that was fitted, through the cache that later runs share."""
    cases = apply_scale(dataset, ensemble.scale).cases(rows)

    def encode(name: str, model: Model) -> np.ndarray:
        return model.input.read(cases, model.views, progress, f"{name}: encoding test images")

    return ensemble.predictions(rows, vote(models, encode))
