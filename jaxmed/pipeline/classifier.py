"""The ensemble as a scikit-learn estimator."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from jaxmed.optim import Algorithm
from jaxmed.pipeline import run_folder
from jaxmed.pipeline.config import resolve
from jaxmed.pipeline.deciding import OperatingPoint
from jaxmed.pipeline.ensemble import Ensemble, Images
from jaxmed.pipeline.job import train
from jaxmed.pipeline.model import Model
from jaxmed.progress import SILENT, Progress
from jaxmed.recipes import Recipe


@dataclass(eq=False, repr=False)
class Classifier(ClassifierMixin, BaseEstimator):
    """A tuned ensemble, which ``jaxmed.fit`` and ``jaxmed.load`` return already fitted.

    The parameters are ``jaxmed.fit``'s. The methods take a path, or a sequence of paths, arrays
    and Pillow images. A path is an image, a folder (its images at any depth, sorted) or anything
    else that ``fit`` reads. A DICOM file of several frames gives a result for each.

    Attributes:
        classes_: The labels, in the order of the probabilities.
    """

    recipe: str | Recipe | None = None
    budget: str | None = None
    config: str | Path | None = None
    fine_tune: bool | None = None
    seed: int | None = None
    optimizer: str | Algorithm | None = None
    population: int | None = None
    generations: int | None = None
    image_size: int | None = None
    schedule: str | None = None
    precision: str | None = None
    weights: str | Path | None = None

    @classmethod
    def holding(cls, ensemble: Ensemble, parameters: Mapping[str, Any]) -> "Classifier":
        classifier = cls(**{name: parameters.get(name) for name in cls._get_param_names()})
        classifier.ensemble_, classifier.classes_ = ensemble, np.array(ensemble.classes)
        return classifier

    def fit(self, images: Any, y: ArrayLike, groups: ArrayLike | None = None) -> "Classifier":
        """Tune and train on all the images. Validation never splits one of the ``groups``."""
        given = self.get_params(deep=False)
        config, weights = given.pop("config"), given.pop("weights")
        settings, _ = resolve(config, given | {"positive": (), "baselines": False}, {})
        check_classification_targets(y)
        classes, codes = np.unique(column_or_1d(y), return_inverse=True)
        numbered = [
            f"#{code:04} {classes[code]}" for code in codes
        ]  # Keeps them apart and in order.
        ensemble = train((images, numbered, groups), settings, weights)
        self.ensemble_ = replace(ensemble, classes=tuple(map(str, classes)))
        self.classes_: np.ndarray = classes
        return self

    def predict_proba(
        self, images: Images, progress: Progress = SILENT
    ) -> Float[np.ndarray, "image class"]:
        return self._fitted.predict_proba(images, progress)

    def predict(self, images: Images, progress: Progress = SILENT) -> np.ndarray:
        """Return each image's most probable label."""
        positions = self.predict_proba(images, progress).argmax(axis=-1)
        return self.classes_[positions]

    def explain(self, image: Any, label: Any) -> dict[str, Float[np.ndarray, "height width"]]:
        """Return Grad-CAM for a class, from 0 to 1: the ``ensemble``'s, and each member's."""
        return self._fitted.explain(image, str(label))

    @property
    def classes(self) -> tuple[str, ...]:
        """The class names, as text."""
        return self._fitted.classes

    @property
    def members(self) -> Mapping[str, Model]:
        return self._fitted.members

    @property
    def metrics(self) -> Mapping[str, Any]:
        """How it did on its test set, as in ``metrics.json``. Its own ``fit`` holds none out."""
        return self._fitted.metrics

    @property
    def operating_point(self) -> OperatingPoint | None:
        """The thresholds for ``positive``, if that was given."""
        return self._fitted.operating_point

    @property
    def _fitted(self) -> Ensemble:
        check_is_fitted(self)
        return self.ensemble_


def load(run: str | Path) -> Classifier:
    """Open a run folder. It needs no network, and runs on any device."""
    config = Path(run).expanduser().absolute() / "settings.toml"
    parameters = {"config": config} if config.is_file() else run_folder.read_settings(run)
    return Classifier.holding(run_folder.load(run), parameters)
