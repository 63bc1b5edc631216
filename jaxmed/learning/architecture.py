"""What a model is, apart from its arrays and from how they were obtained."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

from msgspec import Meta

from jaxmed.data import Augmentation
from jaxmed.data.transforms.preprocessing import Steps


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """The fields of a recipe's ``Member`` that a prediction depends on. See there for each."""

    name: str
    trunk: str | None = None
    reading: str | None = None
    network: str | None = None
    image_size: Annotated[int, Meta(ge=8, le=1024)]
    preprocessing: Steps = field(default_factory=dict)
    augmentation: Augmentation = field(default_factory=Augmentation)
    views: Annotated[int, Meta(ge=0, le=100)] = 0
    fixed: Mapping[str, Any] = field(default_factory=dict)
    input: str | None = None
    learner: str | None = None

    def pick(self, encoded: Any) -> Any:
        """Return what the model reads of its input's arrays: its ``reading``, or else all."""
        return encoded[self.reading] if self.reading else encoded
