"""The contract of a target, which says what is predicted."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, NamedTuple, Self

import jax.numpy as jnp
import msgspec
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from jaxmed.data import Dataset, Split
from jaxmed.errors import JaxmedError
from jaxmed.targets.answers import Answers, Predictions
from jaxmed.training import Objective

Votes = Float[ArrayLike, "member case output"]


@dataclass(frozen=True)
class Combiner:
    """A pure function from the members' outputs to the ensemble's: here, their weighted mean."""

    weights: Sequence[float]

    def __call__(self, votes: Votes) -> Float[Array, "case output"]:
        return jnp.average(jnp.asarray(votes), axis=0, weights=jnp.array(self.weights))


@dataclass(frozen=True)
class Rule:
    """All that turns votes into answers. It is saved as its fields, in JSON.

    Calibration belongs in the ``combiner``, which is part of the model's pure function. A subclass
    adds only decisions, such as a threshold, to the combiner's outputs.
    """

    combiner: Combiner

    def __call__(self, votes: Votes) -> Answers:
        return Answers(np.asarray(self.combiner(votes)))


class Exhibit(NamedTuple):
    """A case that is worth a look on a page of heat maps.

    Attributes:
        position: Where it is among the answers.
        output: The name of the output that its map explains.
        probabilities: Shown beneath it, by name.
        call: The probability of a positive call and its threshold, if there is one.
    """

    position: int
    output: str
    probabilities: Mapping[str, float]
    call: tuple[float, float] | None = None


@dataclass(frozen=True)
class Target(ABC):
    """What is predicted: all that depends on it, from the loss to the columns of a CSV file.

    A subclass is a frozen dataclass, which is saved as its fields. It sets ``objective`` and
    writes the abstract methods. The defaults of the others suit a target that decides nothing:
    members vote equally, and the answer is the mean of their outputs.

    Attributes:
        objective: The loss that networks descend on, and the metric beside it. Make it a property
            if it depends on the fields.
        balanced: Whether an epoch draws evenly from the distinct values of ``encode``.
        rule: The type that ``calibrate`` returns.

    Example:
        >>> from jaxmed.targets import Classes
        >>> from jaxmed.targets.classes.calls import Calls
        >>> target = Classes(("benign", "malignant"))
        >>> calls = Calls(np.asarray(target.link(jnp.array([[0.0, 2.0], [1.0, 0.0]]))))
        >>> [row["predicted"] for row in target.table(calls)]
        ['malignant', 'benign']
        >>> target.score(np.array([1, 1]), calls)
        {'accuracy': 0.5}
    """

    objective: ClassVar[Objective]
    balanced: ClassVar[bool] = False
    rule: ClassVar[type[Rule]] = Rule

    @classmethod
    def of(cls, dataset: Dataset, positive: str | Sequence[str] = ()) -> Self:
        """Read off the data what is to be predicted, such as which classes there are.

        The test set has not been set aside yet, so this must learn no statistic of the labels.
        That is for ``fit``.
        """
        if np.size(positive):
            raise JaxmedError("--positive names classes, and this task has none")
        return cls()

    @property
    @abstractmethod
    def outputs(self) -> Sequence[str]:
        """A name for each number that a model puts out."""

    @abstractmethod
    def stratify(self, dataset: Dataset) -> Dataset:
        """Say which cases a split must keep in proportion, as ``Dataset.stratified`` does."""

    @abstractmethod
    def encode(self, dataset: Dataset) -> np.ndarray:
        """Return each case's truth, as the objective takes it, from a stratified data set."""

    @abstractmethod
    def link(self, logits: Float[Array, "... output"]) -> Float[Array, "... output"]:
        """Turn a model's last layer into its outputs, as softmax does. This must be pure."""

    @abstractmethod
    def columns(self, answers: Any, names: Any) -> dict[str, np.ndarray]:
        """Return the columns of a table of answers, ``predicted`` first.

        ``names`` are what to call the outputs: ``outputs`` in a file, and ``labels`` in Python.
        """

    @abstractmethod
    def score(self, truth: np.ndarray, answers: Any) -> dict[str, float]:
        """Return a few quick figures of one model's answers, such as each fold gets."""

    @property
    def labels(self) -> Sequence[Any]:
        """The outputs' names, as the type that the user gave them in."""
        return self.outputs

    def fit(self, truth: np.ndarray) -> Self:
        """Return it with any statistic that it needs, such as a mean for ``link`` to add.

        It is given the ``encode``d truth of one split's training and validation cases. The result
        serves that split's models, and is saved with them.
        """
        return self

    def check(self, dataset: Dataset, split: Split) -> None:  # noqa: B027
        """Refuse a split that ``calibrate`` could not work on, before any training."""

    def calibrate(
        self, votes: Votes, rows: np.ndarray, dataset: Dataset, split: Split, out_of_fold: bool
    ) -> Rule:
        """Fit a rule to the members' ``votes`` on ``rows`` that they did not train on.

        Those rows are the validation set. If the votes are ``out_of_fold``, they are all of
        ``split.fitted``, which is enough to fit more on.
        """
        members = np.shape(votes)[0]
        return Rule(Combiner([1 / members] * members))

    def metrics(
        self, truth: np.ndarray, predictions: Predictions, groups: np.ndarray
    ) -> dict[str, Any]:
        """Score the ensemble, its members and the baselines, on a test set or a subgroup of it."""
        models = {"members": predictions.members, "baselines": predictions.baselines}
        return {
            "images": len(truth),
            "groups": len(np.unique(groups)),
            **self.score(truth, predictions.ensemble),
            **{
                role: {name: self.score(truth, answers) for name, answers in own.items()}
                for role, own in models.items()
            },
        }

    def elaborate(
        self, metrics: dict[str, Any], dataset: Dataset, predictions: Predictions, rule: Any
    ) -> dict[str, Any]:
        """Add to the ``metrics`` of a whole test set what its subgroups do not get."""
        return metrics

    def evidence(self, logits: Float[Array, " output"], output: Array) -> Float[Array, ""]:
        """Return the number whose sources a heat map for this ``output`` shows."""
        return logits[output]

    def exhibits(
        self, answers: Any, truth: np.ndarray | None = None, groups: np.ndarray | None = None
    ) -> tuple[list[Exhibit], str]:
        """Choose the cases for a page of heat maps, and say how. Without any, there is no page."""
        return [], ""

    def table(self, answers: Answers, names: Any = None) -> list[dict[str, Any]]:
        """Return ``columns`` as a row for each case. A float32 stays one, to be printed short."""
        columns = self.columns(answers, self.outputs if names is None else names)
        cells = ([*one] if one.dtype == np.float32 else one.tolist() for one in columns.values())
        return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]

    def describe(self) -> dict[str, Any]:
        """Return its entries in ``run.json``."""
        return {"target": asdict(self)}

    @classmethod
    def restore(cls, description: Mapping[str, Any]) -> Self:
        """Undo ``describe``."""
        return msgspec.convert(description["target"], cls)
