"""Subgroups and folds. Their names go into files that are passed on, so none may identify."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from jaxmed.data import Dataset, fold_text
from jaxmed.data.sources.classes import class_order
from jaxmed.data.sources.weighing import determines
from jaxmed.errors import JaxmedError

BLANK, LONE = "(blank)", "(one patient each)"
# A column of more values than this is taken for identifiers, unless each has so many patients.
FEW_VALUES, PATIENTS_A_VALUE = 7, 3

# These match a heading in lower case, without spaces or punctuation.
IDENTIFYING = re.compile(
    r"(sur|fore|first|last|given|family|middle|maiden|full|christian|patient|pt|person|nach|vor)"
    r"name|^[fl]?names?$|initials|apellido|cognome|pr[eé]nom|^nom(bre|e)?$"
    r"|^dob$|birth(date|day)|dateofbirth|address|postcode|postalcode|^zip(code)?$|email"
    r"|^(tele)?phone(no|number)?$|^ssn$|mrn|nhs(no|number)|accession"
)
STAFF = re.compile(
    r"(ologist|physician|clinician|doctor|surgeon|grapher|technician|operator|reader|annotator)"
    r"s?(name)?$"
)
WORDS_ALONE = re.compile(r"\D*[^\W\d]{3}\D*")
PATH = re.compile(r"^(~?/\w|[a-z]:[/\\]|\\\\)|\.(png|jpe?g|tiff?|bmp|dcm|nii(\.gz)?)$", re.I)


def find_subgroups(dataset: Dataset) -> dict[str, np.ndarray]:
    """Name each image's subgroup in each ``--by`` column, or refuse a column that identifies.

    A value that only one patient has could be their name, so such values are shown as one.
    """
    subgroups = {}
    for column, cells in dataset.columns.items():
        pairs = {*zip(cells, dataset.patients.tolist(), strict=True)}
        patients = Counter(cell for cell, _ in pairs if cell)
        if reason := _objection(column, patients):
            raise JaxmedError(
                f"--by {column} would put its values in the report, and {reason}:"
                " make a column of a few coded groups, and name that"
            )
        names = {cell: cell if count > 1 else LONE for cell, count in patients.items()}
        subgroups[column] = np.array([names.get(cell, BLANK) for cell in cells])
    return subgroups


def number_lone_folds(dataset: Dataset) -> Dataset:
    """Number the given folds if each holds one patient, since they may be named after them."""
    folds = [record.fold.casefold() for record in dataset.records]
    if not all(folds) or not determines(folds, dataset.patients.tolist()):
        return dataset
    numbers = {fold: str(n) for n, fold in enumerate(sorted({*folds}, key=class_order), 1)}
    records = [r._replace(fold=numbers[r.fold.casefold()]) for r in dataset.records]
    return replace(dataset, records=records)


def _objection(column: str, patients: Counter[str]) -> str:
    """Say why a column identifies, from its heading and the ``patients`` who have each value."""
    heading = re.sub(r"[\W_]", "", fold_text(column))
    if IDENTIFYING.search(heading):
        return "its heading says that they identify people"
    if STAFF.search(heading) and any(map(WORDS_ALONE.fullmatch, patients)):
        return "they look like the names of staff"
    if any(map(PATH.search, patients)):
        return "they are paths"
    if len(patients) > max(FEW_VALUES, patients.total() / PATIENTS_A_VALUE):
        return f"{len(patients)} values among {patients.total()} patients could identify them"
    return ""
