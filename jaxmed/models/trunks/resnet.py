"""ResNet (He et al. 2016), without its classifier. A bottleneck strides in its 3 × 3 layer."""

from flax import nnx
from jaxtyping import Array

from jaxmed.errors import lookup
from jaxmed.models.kernels.maps import Maps
from jaxmed.models.kernels.pooling import overlapping_pool
from jaxmed.models.layers.frozen import Conv
from jaxmed.models.layers.norms import FrozenNorm
from jaxmed.models.saliency import mark


class Residual(nnx.Module):
    """A basic block, or a bottleneck that puts out four times its ``width``."""

    def __init__(
        self, channels: int, width: int, stride: int, *, bottleneck: bool, rngs: nnx.Rngs | None
    ) -> None:
        layers = [(channels, width, 3, stride), (width, width, 3, 1)]
        if bottleneck:
            layers = [(channels, width, 1, 1), (width, width, 3, stride), (width, 4 * width, 1, 1)]
        tile = 2 if width == 512 else 4
        self.convs = nnx.List([Conv(*layer, tile=tile, rngs=rngs) for layer in layers])
        self.norms = nnx.List([FrozenNorm(layer[1]) for layer in layers])
        self.filters = layers[-1][1]
        self.downsample: nnx.List[Conv | FrozenNorm] = nnx.List()
        if stride > 1 or channels != self.filters:
            self.downsample.append(Conv(channels, self.filters, 1, stride, rngs=rngs))
            self.downsample.append(FrozenNorm(self.filters))

    def __call__(self, x: Maps) -> Maps:
        y = x
        for index, (conv, norm) in enumerate(zip(self.convs, self.norms, strict=True)):
            y = norm(conv(nnx.relu(y) if index else y))
        for layer in self.downsample:
            x = layer(x)
        return nnx.relu(x + y)


class ResNet(nnx.Module):
    """Normalised images to pooled features: 512 at ``depth`` 18, and 2,048 at 50 and 152."""

    def __init__(self, depth: int, *, rngs: nnx.Rngs | None) -> None:
        depths = {"18": (2, 2, 2, 2), "50": (3, 4, 6, 3), "152": (3, 8, 36, 3)}
        self.conv1, self.bn1 = Conv(3, 64, size=7, stride=2, rngs=rngs), FrozenNorm(64)
        self.stages: nnx.List[nnx.List[Residual]] = nnx.List()
        self.width, self.pools = 64, True
        for stage, blocks in enumerate(lookup(depths, str(depth), "ResNet depth")):
            self.stages.append(nnx.List())
            for index in range(blocks):
                stride = 2 if stage and not index else 1
                block = Residual(self.width, 64 << stage, stride, bottleneck=depth > 18, rngs=rngs)
                self.stages[-1].append(block)
                self.width = block.filters

    def __call__(self, x: Maps) -> Array:
        x = overlapping_pool(nnx.relu(self.bn1(self.conv1(x))), margin=1)
        for stage in self.stages:
            for block in stage:
                x = block(x)
        return mark(x, centre=0).mean(axis=(1, 2)) if self.pools else x

    def cut(self) -> Residual:
        """Remove the last block and return it. What is left puts out the maps that it read."""
        self.pools = False
        return self.stages[-1].pop()


def resnet_name(path: str) -> str:
    """Turn a path such as ``stages.0.1.norms.0`` into timm's ``layer1.1.bn1``."""
    match path.split("."):
        case ("stages", stage, block, kind, index, weight):
            layer = {"convs": f"conv{int(index) + 1}", "norms": f"bn{int(index) + 1}"}
            return f"layer{int(stage) + 1}.{block}.{layer.get(kind, f'{kind}.{index}')}.{weight}"
    return path
