"""Which images the saved model's networks trained on, and which validated them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jaxmed.data import Dataset, Split, inner_splits
from jaxmed.report import describe_sizes


class Usage(NamedTuple):
    """A split, and how the members use it.

    A member with inner folds ignores the split's line between training and validation: it deals
    both sets into folds, and trains a network for each.

    Attributes:
        members: The split of each of a member's networks. Without inner folds it is ``split``.
    """

    split: Split
    members: Mapping[str, Sequence[Split]]

    @classmethod
    def of(cls, dataset: Dataset, split: Split, counts: Mapping[str, int], seed: int) -> "Usage":
        """``counts`` has the number of inner folds that each member asks for."""
        folds = {n: inner_splits(dataset, split, n, seed) for n in {*counts.values()}}
        return cls(split, {name: folds[count] for name, count in counts.items()})

    @property
    def parts(self) -> dict[str, np.ndarray]:
        """The split's parts, with training and validation as one if no member parts them so."""
        if not self._only_inner_folds:
            return self.split.parts
        rest = {"test": self.split.test, "left_out": self.split.left_out}
        return {"train and validation": self.split.fitted, **rest}

    def sizes(self, member: str) -> list[dict[str, int]]:
        return [
            {"train": len(split.train), "validation": len(split.validation)}
            for split in self.members[member]
        ]

    def columns(self) -> dict[str, dict[int, str]]:
        """Return, by row, its ``split`` and the inner fold that it validates, for ``split.csv``."""
        parts = {row: name for name, rows in self.split.parts.items() for row in rows.tolist()}
        if self._only_inner_folds:
            parts |= dict.fromkeys(self.split.fitted.tolist(), "train")
        columns, dealt = {"split": parts}, self._with_inner_folds
        for member, splits in dealt.items():
            folds = {row: str(n) for n, s in enumerate(splits, 1) for row in s.validation.tolist()}
            if folds not in columns.values():
                columns["inner_fold" if len(columns) == 1 else f"inner_fold_{member}"] = folds
        return columns

    def describe_inner_folds(self) -> str:
        """Say how many images train and validate, or nothing if no member has inner folds."""
        if not self._with_inner_folds:
            return ""
        ways = dict.fromkeys(describe_sizes(self.sizes(member)) for member in self.members)
        return f"{len(self.split.fitted)} for fitting ({'; or '.join(ways)})"

    @property
    def _with_inner_folds(self) -> dict[str, Sequence[Split]]:
        return {name: own for name, own in self.members.items() if own[0] is not self.split}

    @property
    def _only_inner_folds(self) -> bool:
        return len(self._with_inner_folds) == len(self.members)
