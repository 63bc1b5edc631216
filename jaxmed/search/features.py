"""Feature selection: a search over masks, with a whole population of them scored at once."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from jaxmed import hardware
from jaxmed.errors import JaxmedError
from jaxmed.optim import Algorithm
from jaxmed.optim.driver import Driver
from jaxmed.optim.solve import evolve

ERROR_WEIGHT = 0.99
RIDGE = 0.1  # On standardised features, as a share of the number of training rows.


class Selection(NamedTuple):
    """The best mask. Its ``error`` guided the search, so it flatters: test on other data.

    ``cost`` is 0.99·error + 0.01·share kept, and ``history`` the best cost by generation.
    """

    mask: Bool[np.ndarray, " feature"]
    cost: float
    error: float
    history: Float[np.ndarray, " generation"]

    @property
    def indices(self) -> np.ndarray:
        return np.flatnonzero(self.mask)


class RidgeFold(NamedTuple):
    """All that a ridge classifier needs of a training part, and the part held out from it."""

    factor: Float[Array, "rank feature"]  # factor.T @ factor is the features' correlation.
    covariance: Float[Array, "feature class"]
    prior: Float[Array, " class"]
    held_features: Float[Array, "row feature"]
    held_labels: Array


def select_features(
    features: Any,
    labels: Any,
    groups: Any = None,
    *,
    optimizer: str | Algorithm = "hybwwoa",
    population: int = 30,
    generations: int = 100,
    folds: int = 3,
    key: PRNGKeyArray,
) -> Selection:
    """Search for a small set of columns of ``features`` that predicts ``labels``.

    A mask's error is that of a ridge classifier on its columns, cross-validated over stratified
    folds that never separate one of the ``groups``. A feature is kept where its coordinate is
    in the upper half of its range.

    >>> features = np.random.default_rng(0).normal(size=(60, 5))
    >>> labels = features[:, 2] > 0
    >>> select_features(features, labels, generations=10, key=jax.random.key(0)).indices
    array([2])

    Args:
        features: A matrix with a row for each example.
        labels: The class of each row.
        groups: For each row, what it belongs to, such as a patient. By default rows stand alone.
        optimizer: What proposes the masks, from ``jaxmed.optim.OPTIMIZERS``.
        population: The number of masks in a generation.
        generations: The number of generations.
        folds: The number of folds in the cross-validation.
        key: Decides the folds and the search.
    """
    features, labels = _checked(features, labels, groups)
    split_key, search_key = jax.random.split(key)
    side = jnp.ones(features.shape[1], jnp.float32)
    driver = Driver.create(optimizer, -side, side, population, generations)
    parts = split_folds(labels, groups, folds, int(jax.random.bits(split_key, dtype=jnp.uint32)))
    prepared = [prepare_fold(features, labels, *part) for part in parts]
    result = jax.device_get(_search(driver, prepared, generations, search_key))
    mask, cost = result.best_solution > 0, float(result.best_fitness)
    error = (cost - (1 - ERROR_WEIGHT) * mask.mean()) / ERROR_WEIGHT
    return Selection(mask, cost, round(error * len(labels)) / len(labels), result.history)


def mask_costs(folds: list[RidgeFold], masks: Bool[Array, "population feature"]) -> Array:
    """Return 0.99·error + 0.01·share kept for each mask. An empty one costs 1."""
    mistakes = sum(jax.vmap(_mistakes, (None, 0))(fold, masks) for fold in folds)
    error = mistakes / sum(len(fold.held_labels) for fold in folds)
    cost = ERROR_WEIGHT * error + (1 - ERROR_WEIGHT) * masks.mean(axis=1)
    return jnp.where(masks.any(axis=1), cost, 1)


def split_folds(labels: np.ndarray, groups: Any, folds: int, seed: int) -> list[Any]:
    """Return the training and held-out rows of each fold."""
    from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

    owners = np.arange(len(labels)) if groups is None else np.unique(groups, return_inverse=True)[1]
    fewest = min(len(np.unique(owners[labels == label])) for label in np.unique(labels))
    if not 2 <= folds <= fewest:
        unit = "rows" if groups is None else "groups"
        raise JaxmedError(f"cannot make {folds} folds: the smallest class has {fewest} {unit}")
    if groups is None:
        return list(StratifiedKFold(folds, shuffle=True, random_state=seed).split(labels, labels))
    splitter = StratifiedGroupKFold(folds, shuffle=True, random_state=seed)
    return list(splitter.split(labels, labels, owners))


def prepare_fold(features: np.ndarray, labels: np.ndarray, train: Any, held: Any) -> RidgeFold:
    """Standardise on the training rows, and reduce them to at most as many rows as features."""
    deviation = features[train].std(axis=0)
    varies = np.ptp(features[train], axis=0) > 0
    scaled = (features - features[train].mean(axis=0)) / np.where(varies, deviation, np.inf)
    inputs, targets = scaled[train], np.eye(labels.max() + 1)[labels[train]]
    factor = np.linalg.qr(inputs, "r") if len(train) > inputs.shape[1] else inputs
    parts = (
        factor / len(train) ** 0.5,
        inputs.T @ targets / len(train),
        targets.mean(0),
        scaled[held],
    )
    return RidgeFold._make([*(part.astype(np.float32) for part in parts), labels[held]])


def _mistakes(fold: RidgeFold, mask: Bool[Array, " feature"]) -> Array:
    """Fit by conjugate gradients: under ``vmap``, each iteration is one product for all masks."""

    def normal_equations(weights: Array) -> Array:
        return mask * (weights @ fold.factor.T @ fold.factor) + RIDGE * weights

    weights, _ = jax.scipy.sparse.linalg.cg(normal_equations, mask * fold.covariance.T, tol=1e-3)
    scores = weights @ fold.held_features.T + fold.prior[:, None]
    return (scores.argmax(axis=0) != fold.held_labels).sum()


@functools.partial(hardware.program, static_argnames="generations")
def _search(driver: Driver, folds: list[RidgeFold], generations: int, key: PRNGKeyArray) -> Any:
    return evolve(driver, lambda points: mask_costs(folds, points > 0), generations, key)


def _checked(features: Any, labels: Any, groups: Any) -> tuple[np.ndarray, np.ndarray]:
    try:
        features = np.asarray(features, float)
    except (TypeError, ValueError) as error:
        raise JaxmedError(f"the features must be a dense matrix of numbers: {error}") from error
    if features.ndim != 2 or not features.size:
        raise JaxmedError(f"the features must be a matrix of rows × columns, not {features.shape}")
    if not np.isfinite(features).all():
        row, column = np.argwhere(~np.isfinite(features))[0]
        raise JaxmedError(f"the features are not finite, first at row {row}, column {column}")
    for name, values in {"labels": labels, "groups": groups}.items():
        if values is None and name == "groups":
            continue
        if np.shape(values) != (len(features),):
            raise JaxmedError(f"expected {len(features)} {name}, not shape {np.shape(values)}")
        if any(value is None or value != value for value in np.asarray(values).tolist()):
            raise JaxmedError(f"some {name} are missing")
    classes, labels = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise JaxmedError("the labels have only one class")
    return features, labels.astype(np.int32)
