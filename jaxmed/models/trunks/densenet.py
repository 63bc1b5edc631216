"""Dense blocks, and the pretrained DenseNet121 that is made of them (Huang et al. 2017)."""

import itertools
from collections.abc import Iterator, Sequence

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from jaxmed.models.kernels.maps import Maps
from jaxmed.models.kernels.pooling import mean_pool, overlapping_pool
from jaxmed.models.layers.frozen import Conv
from jaxmed.models.layers.norms import BatchMask, FrozenNorm
from jaxmed.models.saliency import mark

Norm = type[FrozenNorm]


class DenseBlocks(nnx.Module):
    """Dense blocks of ``depths`` layers on maps of 2 × ``growth`` channels, then the mean."""

    def __init__(
        self, depths: Sequence[int], growth: int, norm: Norm, *, rngs: nnx.Rngs | None
    ) -> None:
        channels = 2 * growth
        self.blocks: nnx.List[nnx.List[DenseLayer]] = nnx.List()
        self.transitions: nnx.List[Transition] = nnx.List()
        for depth in depths:
            if self.blocks:
                self.transitions.append(Transition(channels, norm, rngs=rngs))
                channels //= 2
            inputs = range(channels, channels + depth * growth, growth)
            self.blocks.append(nnx.List([DenseLayer(c, growth, norm, rngs=rngs) for c in inputs]))
            channels += depth * growth
        self.norm5, self.width = norm(channels), channels

    def features(self, x: Maps, rows: BatchMask = None) -> Float[Array, "batch feature"]:
        *_, last = self._block_outputs(x, rows)
        return mark(last).mean(axis=(1, 2))

    def _block_outputs(self, x: Maps, rows: BatchMask) -> Iterator[Maps]:
        """Averaging commutes with a transition's convolution, so it goes first and saves work."""
        norms = [*(transition.norm for transition in self.transitions), self.norm5]
        for index, (block, norm) in enumerate(zip(self.blocks, norms, strict=True)):
            if index:
                x = self.transitions[index - 1].conv(mean_pool(x))
            for layer in block:
                x = jnp.concatenate([x, layer(x, rows)], axis=-1)
            x = nnx.relu(norm(x, rows))
            yield x


class DenseNet121(DenseBlocks):
    """Normalised images to 1,024 pooled features."""

    def __init__(self, *, rngs: nnx.Rngs | None) -> None:
        self.conv0, self.norm0 = Conv(3, 64, size=7, stride=2, rngs=rngs), FrozenNorm(64)
        super().__init__((6, 12, 24, 16), 32, FrozenNorm, rngs=rngs)

    def __call__(self, x: Maps) -> Float[Array, "batch 1024"]:
        return self.features(self._stem(x))

    def levels(self, x: Maps) -> list[Maps]:
        """Return the maps of the first three blocks."""
        return [*itertools.islice(self._block_outputs(self._stem(x), None), 3)]

    def _stem(self, x: Maps) -> Maps:
        return overlapping_pool(nnx.relu(self.norm0(self.conv0(x))), margin=1)


class DenseLayer(nnx.Module):
    def __init__(self, channels: int, growth: int, norm: Norm, *, rngs: nnx.Rngs | None) -> None:
        self.norm1 = norm(channels)
        self.conv1 = Conv(channels, 4 * growth, rngs=rngs)
        self.norm2 = norm(4 * growth)
        self.conv2 = Conv(4 * growth, growth, size=3, rngs=rngs)

    def __call__(self, x: Maps, rows: BatchMask) -> Maps:
        x = self.conv1(nnx.relu(self.norm1(x, rows)))
        return self.conv2(nnx.relu(self.norm2(x, rows)))


class Transition(nnx.Module):
    def __init__(self, channels: int, norm: Norm, *, rngs: nnx.Rngs | None) -> None:
        self.norm = norm(channels)
        self.conv = Conv(channels, channels // 2, rngs=rngs)


def densenet_name(path: str) -> str:
    match path.split(".", 2):
        case ("blocks", block, rest):
            layer, rest = rest.split(".", 1)
            path = f"denseblock{int(block) + 1}.denselayer{int(layer) + 1}.{rest}"
        case ("transitions", block, rest):
            path = f"transition{int(block) + 1}.{rest}"
    return f"features.{path}"
