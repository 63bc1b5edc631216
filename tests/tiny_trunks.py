"""The trunks that the runs in ``reference/released-0.2.0`` name: real ones, a few channels wide.

Each keeps its original's forward pass and input normalisation, and changes only the sizes. When
the models move, these may follow, but their names and sizes are part of the stored runs.
"""

from dataclasses import replace
from functools import partial

from flax import nnx

from jaxmed.models import TRUNKS, DenseNet121, ResNet, ViT
from jaxmed.models.layers.frozen import Conv
from jaxmed.models.layers.norms import FrozenNorm
from jaxmed.models.trunks.densenet import DenseBlocks
from jaxmed.models.trunks.resnet import Residual


class TinyDenseNet(DenseNet121):
    def __init__(self, *, rngs):
        self.conv0, self.norm0 = Conv(3, 4, size=7, stride=2, rngs=rngs), FrozenNorm(4)
        DenseBlocks.__init__(self, (2, 1, 1, 1), 2, FrozenNorm, rngs=rngs)


class TinyResNet(ResNet):
    """One stage of two bottlenecks, so that ViTNet can take the last for its own."""

    def __init__(self, *, rngs):
        self.conv1, self.bn1 = Conv(3, 8, size=7, stride=2, rngs=rngs), FrozenNorm(8)
        block = partial(Residual, bottleneck=True, rngs=rngs)
        self.stages = nnx.List([nnx.List([block(8, 4, 2), block(16, 4, 1)])])
        self.width, self.pools = 16, True


ARCHITECTURES = {
    "densenet121": TinyDenseNet,
    "resnet50": TinyResNet,
    "vit-b16": partial(ViT, 8, heads=2, patch=8, grid=4, depth=1),
    # Six blocks are the fewest in which the four levels are where they are among twelve.
    "dinov2-s": partial(ViT, 8, heads=2, patch=8, grid=5, depth=6, scaled=True),
}
TINY_TRUNKS = {
    f"tiny-{name}": replace(TRUNKS[name], architecture=architecture)
    for name, architecture in ARCHITECTURES.items()
}
