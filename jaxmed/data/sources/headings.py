"""The words that people use for columns and for the parts of a split."""

import re

from jaxmed.data.sources.identifiers import PATIENT

# In lower case and without separators, in order of preference.
PATH_HEADINGS = (
    *("path", "filepath", "imagepath", "imgpath", "imagefilepath", "file", "filename", "imagefile"),
    *("imagefilename", "imagename", "image", "img", "imageid", "imgid", "imageindex"),
)
LABEL_HEADINGS = (
    *("label", "class", "classname", "diagnosis", "dx", "category", "target", "labels"),
    *("pathology", "classification", "finding", "findings", "findinglabels", "benignmalignant"),
)
FOLD_HEADINGS = ("fold", "kfold")
PERHAPS_LABEL = re.compile(r".*(label|diagnosis|class).*|grade|level|outcome")
SPLIT_WORDS = {
    "train": "train|training",
    "validation": "val|valid|validate|validation|dev|eval",
    "test": "test|testing|holdout|heldout",
}

_ID = "id|ids|identifier|[gu]?uid|no|nr|num|number|nummer|code|key|index|hash|ref|name"
_QUALIFIER = "anon|anonymous|anonymi[sz]ed|pseudo|original|orig|new|unique|study|hospital|dicom"
_PERSON = f"{PATIENT}|pat|pt|u?subj|individual|donor|volunteer|patienten|paciente|paziente|pid"
_UNITS = {
    "patient": rf"({_QUALIFIER})?({_PERSON})({_ID})?({_QUALIFIER})?"
    r"|(medicalrecord|hospital|nhs)(no|number)",
    "case": rf"case({_ID})?",
    "group": rf"group({_ID})?",
    "study": rf"study(instance)?({_ID})|(exam|visit|encounter)(id|uid)|accession({_ID})?",
    "series": r"series(instance)?(id|uid)",
    "slide": rf"(slide|wsi)({_ID})",
    "lesion": r"lesion(id|uid|code)",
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


def unit_named(heading: str) -> str:
    """Return what a column identifies, if its heading says.

    >>> [unit_named(heading) for heading in ("Person ID", "StudyInstanceUID", "Patient Age")]
    ['patient', 'study', '']
    """
    return next((unit for unit, words in _UNITS.items() if re.fullmatch(words, plain(heading))), "")


def field_named(heading: str) -> str:
    """Return the field that a usual heading stands for: path, label, group, split or fold."""
    usual = {
        "path": PATH_HEADINGS,
        "label": LABEL_HEADINGS,
        "split": ["split"],
        "fold": FOLD_HEADINGS,
    }
    fields = (field for field, headings in usual.items() if plain(heading) in headings)
    return next(fields, "group" if unit_named(heading) else "")
