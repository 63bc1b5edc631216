"""The CNN that the MGWO paper tunes."""

import itertools
from collections.abc import Sequence

import jax.numpy as jnp
from flax import nnx
from jaxtyping import ArrayLike

from jaxmed.errors import JaxmedError
from jaxmed.models.kernels.convolution import convolve
from jaxmed.models.kernels.maps import Maps
from jaxmed.models.kernels.pooling import max_pool
from jaxmed.models.layers.norms import BatchMask, BatchNorm, training_rows
from jaxmed.models.layers.population import ExampleKeys, Logits, Setting, check_side, he_normal
from jaxmed.models.networks.head import DenseHead


class MGWOCNN(nnx.Module):
    """Three normalised blocks of 1, 2 and 4 times ``filters``, then a dense head.

    ``true_kernel_size`` may be traced. It makes the convolutions those of a smaller kernel, whose
    weights are the leading corner of these.
    """

    def __init__(
        self,
        shape: Sequence[int],
        classes: int,
        *,
        filters: int = 32,
        kernel_size: int = 3,
        true_kernel_size: ArrayLike | None = None,
        units: int = 128,
        dropout: ArrayLike = 0.5,
        rngs: nnx.Rngs,
    ) -> None:
        check_side("the MGWO CNN", shape, 8)
        if kernel_size % 2 == 0:
            raise JaxmedError(f"the kernel size must be odd, not {kernel_size}")
        height, width, channels = shape
        widths = itertools.pairwise([channels, filters, 2 * filters, 4 * filters])
        sizes = kernel_size, kernel_size if true_kernel_size is None else true_kernel_size
        self.blocks = nnx.List([NormalisedBlock(*pair, *sizes, rngs=rngs) for pair in widths])
        pooled = (height // 8, width // 8, 4 * filters)
        self.head = DenseHead(
            pooled, classes, units=units, dropout=dropout, draw=he_normal, rngs=rngs
        )

    def __call__(self, x: Maps, keys: ExampleKeys = None, real: BatchMask = None) -> Logits:
        for block in self.blocks:
            x = block(x, training_rows(keys, real))
        return self.head(x, keys)


class NormalisedBlock(nnx.Module):
    """Convolution, batch norm, ReLU and max pooling. The last two commute."""

    def __init__(
        self, channels: int, filters: int, size: int, true_size: ArrayLike, *, rngs: nnx.Rngs
    ) -> None:
        self.kernel = nnx.Param(he_normal(rngs.params(), (size, size, channels, filters)))
        self.true_size = Setting(jnp.asarray(true_size, jnp.int32))
        self.norm = BatchNorm(filters)

    def __call__(self, x: Maps, rows: BatchMask) -> Maps:
        kernel, true = self.kernel[...], self.true_size[...]
        inside = jnp.arange(len(kernel)) < true
        kernel = jnp.where((inside[:, None] & inside)[..., None, None], kernel, 0)
        centred = jnp.roll(kernel, (len(kernel) - true) // 2, axis=(0, 1))
        return nnx.relu(max_pool(self.norm(convolve(x, centred), rows)))
