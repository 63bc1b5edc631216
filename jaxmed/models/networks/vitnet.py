"""ViTNet: ResNet50's last bottleneck, and a transformer on its maps."""

from collections.abc import Sequence

from flax import nnx
from jaxtyping import ArrayLike

from jaxmed.models.kernels.maps import Maps
from jaxmed.models.layers.frozen import Linear, zeros
from jaxmed.models.layers.norms import LayerNorm
from jaxmed.models.layers.population import Dropout, ExampleKeys, Logits
from jaxmed.models.layers.transformer import EncoderBlock
from jaxmed.models.saliency import mark
from jaxmed.models.trunks.resnet import Residual


class ViTNet(nnx.Module):
    """Reads what a ResNet50 puts out after ``cut()``, and makes a token of each position.

    For the pretrained bottleneck, set ``vitnet.bottleneck = trunk.body.cut()``.
    """

    def __init__(
        self,
        shape: Sequence[int],
        classes: int,
        *,
        width: int = 128,
        depth: int = 1,
        heads: int = 4,
        dropout: ArrayLike = 0.3,
        rngs: nnx.Rngs,
    ) -> None:
        rows, columns, channels = shape
        self.bottleneck = Residual(channels, channels // 4, 1, bottleneck=True, rngs=rngs)
        self.embedding = Linear(channels, width, rngs=rngs)
        self.positions = zeros(rows * columns, width)
        self.blocks = nnx.List(
            [EncoderBlock(width, heads, 2 * width, nnx.relu, rngs=rngs) for _ in range(depth)]
        )
        self.norm, self.dropout = LayerNorm(width), Dropout(dropout)
        self.output = Linear(width, classes, rngs=rngs)

    def __call__(self, x: Maps, keys: ExampleKeys = None) -> Logits:
        return self.classify(mark(self.bottleneck(x)), keys)

    def classify(self, x: Maps, keys: ExampleKeys = None) -> Logits:
        """Classify the maps that a whole ResNet50 ends with."""
        x = self.dropout(x.reshape(len(x), -1, x.shape[-1]), keys)
        x = self.embedding(x) + self.positions[...]
        for block in self.blocks:
            x = block(x)
        return self.output(self.norm(x).mean(axis=1))
