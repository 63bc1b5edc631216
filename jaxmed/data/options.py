"""What a user may say about how to read the data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from numpy.typing import ArrayLike

COLUMNS = ("path", "label", "group", "split", "fold")


@dataclass(frozen=True)
class Options:
    """The keywords that ``fit``, ``inspect`` and ``read_dataset`` share. See docs/data.md.

    Attributes:
        labels: For a folder, a sheet with a row for each patient or image. For arrays, the labels.
        groups: For arrays, each image's patient.
        worksheet: The worksheet to read from a workbook, or ``*`` for all that have its headings.
        join_by: How files find their patient's row: ``header``, ``name``, or ``folder1`` and so on.
        class_level: Which level of folders holds the classes, counting from 1.
        path_column: A heading to use in place of the usual ones, as are the other ``*_column``.
        group_pattern: A regular expression that finds the patient in a file's name.
        rename: New names for classes, by name or wildcard. An empty one leaves the class out.
        split_by_image: Ignore all groups, because every image is of a different patient.
        by: Columns of the manifest or sheet, such as the scanner, to give the results by.
    """

    labels: str | Path | ArrayLike | None = None
    groups: ArrayLike | None = None
    path_column: str | None = None
    label_column: str | None = None
    group_column: str | None = None
    split_column: str | None = None
    fold_column: str | None = None
    group_pattern: str | None = None
    rename: Mapping[str, str] | None = None
    split_by_image: bool = False
    by: str | Sequence[str] = ()
    worksheet: str | None = None
    join_by: str | None = None
    class_level: int | None = None

    @property
    def strata(self) -> tuple[str, ...]:
        return (self.by,) if isinstance(self.by, str) else tuple(self.by)

    @property
    def sets_groups(self) -> bool:
        """Whether the groups are settled without any column."""
        return self.split_by_image or bool(self.group_pattern)

    @property
    def columns(self) -> dict[str, str]:
        return {name: text for name in COLUMNS if (text := getattr(self, f"{name}_column"))}
