"""What a model reads of a case: a module for each kind of input."""

from jaxmed.errors import lookup
from jaxmed.learning.architecture import Architecture
from jaxmed.learning.inputs.base import PLAIN, Input, Views
from jaxmed.learning.inputs.features import TrunkFeatures
from jaxmed.learning.inputs.pixels import ImagePixels
from jaxmed.models import Trunk

INPUTS: dict[str, type[Input]] = {"pixels": ImagePixels, "features": TrunkFeatures}

__all__ = ["INPUTS", "PLAIN", "ImagePixels", "Input", "TrunkFeatures", "Views", "build_input"]


def build_input(architecture: Architecture, trunk: Trunk | None) -> Input:
    """Return the input that is named, or else the frozen ``trunk``'s features, or else pixels."""
    name = architecture.input or ("pixels" if trunk is None else "features")
    return lookup(INPUTS, name, "input")(architecture, trunk)
