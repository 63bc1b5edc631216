"""The ensemble as a scikit-learn estimator."""

import functools
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from jaxmed.data import describe_skipped, read_dataset
from jaxmed.errors import JaxmedError, listing
from jaxmed.learning.ensemble import Ensemble
from jaxmed.learning.model import Model
from jaxmed.options import ModelOptions, document
from jaxmed.pipeline.config import resolve
from jaxmed.pipeline.job import ALL, Job
from jaxmed.pipeline.queries import Images, Query
from jaxmed.progress import SILENT, Progress, as_progress
from jaxmed.runs.folder import load_run, read_settings
from jaxmed.storage import cache
from jaxmed.storage.journal import Journal
from jaxmed.targets import Answers
from jaxmed.targets.classes.rules import OperatingPoint

NO_GROUPS = (
    "Classifier.fit was given no groups, so one patient's images may both train and validate it."
    " GridSearchCV and its kin pass groups= on only after"
    " sklearn.set_config(enable_metadata_routing=True). If each image is of a different patient,"
    " pass groups=range(len(X))."
)


class Classifier(ClassifierMixin, BaseEstimator, ModelOptions):
    """A tuned ensemble, which ``jaxmed.fit`` and ``jaxmed.load`` return already fitted.

    It is a scikit-learn estimator. The methods take a path, or a sequence of paths, arrays and
    Pillow images. A path is an image, a folder or anything else that ``jaxmed.fit`` reads.

    The results have a row for each input, or for each row of a manifest, in order. A folder stands
    for its images at any depth, sorted, and a DICOM file of several frames for its frames.
    ``predict_table`` names the rows.

    Args:
        {options}

    Attributes:
        classes_: The labels as they were given, in the order of the probabilities.

    Example:
        >>> import tempfile
        >>> from pathlib import Path
        >>> import jaxmed
        >>> from jaxmed.recipes import Member
        >>> from jaxmed.training import Stage
        >>> def tiny(budget):  # A recipe of one dense layer on 8 × 8 pixels.
        ...     small = {"image_size": 8, "fixed": {"units": 8}, "stages": (Stage(epochs=2),)}
        ...     return [Member(name="dense", network="dense-head", **small)]
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     _ = jaxmed.data.write_phantoms(Path(folder), patients=24, slices=1)
        ...     images = sorted(Path(folder).glob("images/*.png"))
        ...     labels, patients = ["healthy", "ring", "solid"] * 8, range(24)
        ...     classifier = jaxmed.Classifier(tiny).fit(images, labels, groups=patients)
        ...     classifier.predict_proba(images[:2]).shape
        (2, 3)
    """

    # Under scikit-learn's metadata routing, a search hands its groups on without being asked to.
    __metadata_request__fit: ClassVar = {"groups": True}

    @classmethod
    def holding(cls, ensemble: Ensemble, parameters: Mapping[str, Any]) -> "Classifier":
        classifier = cls(**{name: parameters.get(name) for name in cls._get_param_names()})
        classifier.ensemble_ = ensemble
        classifier.classes_ = np.array(ensemble.target.labels)
        return classifier

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> "Classifier":
        """Tune and train on all the images ``X``, whose labels are ``y``.

        Args:
            groups: Each image's patient, whom validation then keeps on one side.
        """
        plain = {"task": "classes", "positive": (), "baselines": False}  # Whatever `config` says.
        settings, _ = resolve(self.get_params(deep=False) | plain)
        check_classification_targets(y)
        classes, codes = np.unique(column_or_1d(y), return_inverse=True)
        # As numbers, labels such as "a" and "A" stay apart, and in scikit-learn's order.
        dataset = read_dataset((X, codes, groups))
        skipped = describe_skipped(dataset.skipped)
        if lost := [name for code, name in enumerate(classes) if str(code) not in dataset.classes]:
            raise JaxmedError(
                f"no usable image has the label {listing(lost)}. {'; '.join(skipped)}"
            )
        is_ungrouped = groups is None and dataset.unit != "patient"
        for line in [*skipped, *[NO_GROUPS] * is_ungrouped]:
            warnings.warn(line, stacklevel=2)
        dataset = replace(dataset, classes=tuple(map(str, classes)), given_labels=None)
        with cache.capped():
            job = Job.prepare(dataset, settings, self.weights, with_test=False)
            self.ensemble_ = job.run(Journal())[ALL].ensemble
        self.classes_: np.ndarray = classes
        return self

    def predict_proba(
        self, X: Images, progress: Progress | bool = SILENT
    ) -> Float[np.ndarray, "image class"]:
        """Return the probabilities of ``classes_``. A file with no image, as a report, gets NaN."""
        query = Query.of(X)
        if names := query.without_image:
            warnings.warn(f"These hold no image, and get NaN: {listing(names)}", stacklevel=2)
        return query.outputs(self._answer(query, progress))

    def predict(self, X: Images, progress: Progress | bool = SILENT) -> np.ndarray:
        """Return each image's label: the likeliest, on the side of any ``operating_point``."""
        query = Query.of(X)
        if names := query.without_image:
            raise JaxmedError(f"these hold no image, and can have no label: {listing(names)}")
        answers = self._answer(query, progress)
        return self._fitted.target.columns(answers, self.classes_)["predicted"]

    def predict_table(self, X: Images, progress: Progress | bool = SILENT) -> list[dict[str, Any]]:
        """Return the rows that ``jaxmed predict`` writes, each with its ``path``."""
        query = Query.of(X)
        return query.fill(self._fitted.target, self._answer(query, progress), self.classes_)

    def explain(self, image: Any, label: Any) -> dict[str, Float[np.ndarray, "height width"]]:
        """Return Grad-CAM for a class, from 0 to 1: the ``ensemble``'s, and each member's."""
        names = self.classes
        by_label = dict(zip(self.classes_.tolist(), names, strict=True))
        return self._fitted.explain(image, by_label.get(label, str(label)))

    @property
    def classes(self) -> tuple[str, ...]:
        """The class names, as text."""
        return tuple(self._fitted.target.outputs)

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
        return getattr(self._fitted.rule, "operating_point", None)

    @property
    def _fitted(self) -> Ensemble:
        check_is_fitted(self)
        return self.ensemble_

    def _answer(self, query: Query, progress: Progress | bool) -> Answers:
        warn = functools.partial(warnings.warn, stacklevel=4)  # At the line that asked to predict.
        return self._fitted.answer(query.found, as_progress(progress), warn)


document(Classifier, ModelOptions)


def load(run: str | Path) -> Classifier:
    """Open a run folder that ``fit`` saved. It needs no network, and runs on any device.

    Returns:
        The fitted ensemble, whose parameters would repeat the run.

    Example:
        >>> import tempfile
        >>> from pathlib import Path
        >>> import jaxmed
        >>> from jaxmed.recipes import Member
        >>> from jaxmed.training import Stage
        >>> def tiny(budget):  # A recipe of one dense layer on 8 × 8 pixels.
        ...     small = {"image_size": 8, "fixed": {"units": 8}, "stages": (Stage(epochs=2),)}
        ...     return [Member(name="dense", network="dense-head", **small)]
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     manifest = jaxmed.data.write_phantoms(Path(folder), patients=24, slices=1)
        ...     _ = jaxmed.fit(manifest, tiny, out=Path(folder, "run"))
        ...     jaxmed.load(Path(folder, "run")).predict(manifest).shape
        (24,)
    """
    config = Path(run).expanduser().absolute() / "settings.toml"
    parameters = {"config": config} if config.is_file() else read_settings(run)
    return Classifier.holding(load_run(run), parameters)
