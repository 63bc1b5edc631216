"""Which channels of a trained U-Net's deepest maps are worth keeping."""

import numpy as np
from flax import nnx
from jaxtyping import Array, PRNGKeyArray

from jaxmed import hardware
from jaxmed.learning.learners.base import Fold
from jaxmed.models import UNetEncoder, Weights, set_weights
from jaxmed.search import Search, Selection, select_features
from jaxmed.training import Preparation

BATCH, FOLDS = 16, 3


def select_channels(
    weights: Weights,
    prepare: Preparation,
    fold: Fold,
    search: Search,
    key: PRNGKeyArray,
) -> Selection:
    """Search for a mask, scored on each channel's mean by cross-validation on the training set."""
    training, labels, groups, count = fold.training, fold.strata, fold.groups, len(fold.groups)
    own = {path.removeprefix("encoder/"): array for path, array in weights.items()}
    batches = np.minimum(np.arange(count + -count % BATCH), count - 1).reshape(-1, BATCH)
    pooled = [np.asarray(_pool(own, prepare, training.inputs[images][:, 0])) for images in batches]
    fewest = min(len(np.unique(groups[labels == label])) for label in np.unique(labels))
    return select_features(
        np.concatenate(pooled)[:count],
        labels,
        groups,
        optimizer=search.optimizer,
        population=search.population,
        generations=search.generations,
        folds=min(FOLDS, max(fewest, 2)),
        key=key,
    )


@hardware.program
def _pool(weights: Weights, prepare: Preparation, images: Array) -> Array:
    encoder = UNetEncoder(images.shape[-1], len(weights["convs/2/bias"]), rngs=nnx.Rngs(0))
    return set_weights(encoder, weights)(prepare(images))[-1].mean(axis=(1, 2))
