"""Reading, checking, splitting and augmenting labelled images."""

from jaxmed.data.audit.duplicates import find_known
from jaxmed.data.audit.shortcuts import find_shortcuts
from jaxmed.data.audit.survey import check_readable
from jaxmed.data.cases import Case
from jaxmed.data.dataset import Dataset, examine_dataset, read_dataset
from jaxmed.data.folds import inner_splits, outer_splits
from jaxmed.data.images import read_image
from jaxmed.data.options import Options
from jaxmed.data.phantoms import write_phantoms
from jaxmed.data.record import (
    Listing,
    NoImage,
    Omission,
    Record,
    Source,
    by_reason,
    describe_skipped,
)
from jaxmed.data.sources import Data, list_images
from jaxmed.data.sources.classes import fold_text
from jaxmed.data.sources.groups import name_patients
from jaxmed.data.split import Split, split_dataset
from jaxmed.data.transforms.augment import Augmentation

__all__ = [
    "Augmentation",
    "Case",
    "Data",
    "Dataset",
    "Listing",
    "NoImage",
    "Omission",
    "Options",
    "Record",
    "Source",
    "Split",
    "by_reason",
    "check_readable",
    "describe_skipped",
    "examine_dataset",
    "find_known",
    "find_shortcuts",
    "fold_text",
    "inner_splits",
    "list_images",
    "name_patients",
    "outer_splits",
    "read_dataset",
    "read_image",
    "split_dataset",
    "write_phantoms",
]
