"""The words that people use for columns and for the parts of a split."""

import re
from collections.abc import Mapping, Sequence

from jaxmed.errors import JaxmedError, listing

# In lower case and without separators. Where a table has several, the first here wins.
HEADINGS = {
    "path": (
        *("path", "filepath", "imagepath", "imgpath", "file", "filename", "imagefile"),
        *("imagename", "image", "img", "imageid"),
    ),
    "label": ("label", "class", "classname", "diagnosis", "dx", "category", "target"),
    "group": (
        *("patient", "patientid", "pid", "patid", "patientnumber", "patientno", "patientcode"),
        *("subject", "subjectid", "participant", "participantid", "mrn", "patientname"),
        *("case", "caseid", "group", "groupid", "studyid", "slideid", "lesionid"),
    ),
    "split": ("split",),
    "fold": ("fold", "kfold"),
}
SPLIT_WORDS = {
    "train": "train|training",
    "validation": "val|valid|validate|validation|dev|eval",
    "test": "test|testing|holdout|heldout",
}


def plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())


def split_named(name: str) -> str:
    """Return the part of a split that a folder or a cell names, if it names one.

    >>> split_named("Training Set"), split_named("val"), split_named("testis")
    ('train', 'validation', '')
    """
    for split, words in SPLIT_WORDS.items():
        if re.fullmatch(f"({words})(set|data|dataset|images)?", plain(name)):
            return split
    return ""


def find_columns(header: Sequence[str], named: Mapping[str, str], where: object) -> dict[str, int]:
    """Return the position of each field that has a column: the one ``named``, or a usual one."""
    headings, taken = [plain(cell) for cell in header], {*map(plain, named.values())}
    columns = {}
    for field, usual in HEADINGS.items():
        choices = [plain(named[field])] if field in named else [h for h in usual if h not in taken]
        if heading := next((choice for choice in choices if choice in headings), None):
            if headings.count(heading) > 1:
                raise JaxmedError(f"{where} has two {heading} columns")
            columns[field] = headings.index(heading)
        elif field in named:
            raise JaxmedError(f"{where} has no column {named[field]!r}: found {listing(header)}")
    return columns
