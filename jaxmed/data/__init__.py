"""Reading, splitting and augmenting labelled images."""

from jaxmed.data.augment import Augmentation
from jaxmed.data.dataset import Dataset, list_images, read_dataset
from jaxmed.data.images import Source, digest_images, read_image
from jaxmed.data.phantoms import write_phantoms
from jaxmed.data.record import Record
from jaxmed.data.split import Split, split_dataset

__all__ = [
    "Augmentation",
    "Dataset",
    "Record",
    "Source",
    "Split",
    "digest_images",
    "list_images",
    "read_dataset",
    "read_image",
    "split_dataset",
    "write_phantoms",
]
