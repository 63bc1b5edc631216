"""VGG (Simonyan and Zisserman 2015), without its three dense layers."""

from flax import nnx
from jaxtyping import Array, Float

from jaxmed.errors import lookup
from jaxmed.models.kernels.maps import Maps
from jaxmed.models.kernels.pooling import max_pool
from jaxmed.models.layers.frozen import Conv
from jaxmed.models.saliency import mark

FILTERS = (64, 128, 256, 512, 512)
LAYERS = {"16": (2, 2, 3, 3, 3), "19": (2, 2, 4, 4, 4)}


class VGG(nnx.Module):
    """Normalised images to 512 pooled features. ``depth`` is 16 or 19.

    ``features`` holds each convolution at its position among PyTorch's, which also count the
    activations and poolings.
    """

    def __init__(self, depth: int, *, rngs: nnx.Rngs | None) -> None:
        convs, ends, position, self.width = {}, [], 0, 3
        for filters, layers in zip(FILTERS, lookup(LAYERS, str(depth), "VGG depth"), strict=True):
            for _ in range(layers):
                convs[f"{position:02}"] = Conv(self.width, filters, 3, bias=True, rngs=rngs)
                position, self.width = position + 2, filters
            ends.append(max(convs))
            position += 1
        self.features, self.ends = nnx.Dict(convs), tuple(ends)

    def __call__(self, x: Maps) -> Float[Array, "batch 512"]:
        for position in sorted(self.features):
            x = self.features[position](x)
            x = nnx.relu(max_pool(x) if position in self.ends else x)
        return mark(x).mean(axis=(1, 2))


def vgg_name(path: str) -> str:
    _, position, weight = path.split(".")
    return f"features.{int(position)}.{weight}"
