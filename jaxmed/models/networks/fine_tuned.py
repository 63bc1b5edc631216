"""A whole trunk that trains, under a new output layer."""

from collections.abc import Sequence

from flax import nnx
from jaxtyping import ArrayLike

from jaxmed.models.kernels.maps import Maps
from jaxmed.models.layers.frozen import Linear
from jaxmed.models.layers.population import Dropout, ExampleKeys, Logits
from jaxmed.models.trunks.pretrained import Trunk


class FineTuned(nnx.Module):
    """Reads RGB in [0, 1]. The trunk's batch-norm statistics stay as they are.

    ``trunk`` is what ``load_trunk`` returns, or a name, which leaves its weights blank.
    """

    def __init__(
        self,
        shape: Sequence[int],
        classes: int,
        *,
        trunk: Trunk | str,
        dropout: ArrayLike = 0.2,
        rngs: nnx.Rngs,
    ) -> None:
        self.trunk = Trunk(trunk, rngs=None) if isinstance(trunk, str) else trunk
        self.dropout = Dropout(dropout)
        self.output = Linear(self.trunk.body.width, classes, rngs=rngs)

    def __call__(self, x: Maps, keys: ExampleKeys = None) -> Logits:
        return self.output(self.dropout(self.trunk(x), keys))
