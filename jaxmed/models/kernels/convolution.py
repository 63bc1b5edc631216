"""Convolution, and the one place that chooses its form on each platform.

A GPU gets XLA's own convolutions, which call cuDNN. A CPU gets those of ``cpu_convolution``.

A population adds a choice. Under ``vmap`` XLA's own convolution becomes a grouped one, and a matrix
product of patches a batched one. Within ``with form("grouped"):`` or ``with form("products"):``
convolutions are traced in that way on any platform.
"""

import jax
import numpy as np
from jaxtyping import Array, Float

from jaxmed import hardware
from jaxmed.models.kernels import cpu_convolution
from jaxmed.models.kernels.maps import Maps
from jaxmed.models.kernels.portable import Kernel, by_patches, correlate, margins

FORMS = ("grouped", "products")
form = jax.make_user_context(None)


def convolve(
    x: Maps, kernel: Kernel, stride: int = 1, padded: bool = True, transformed: Array | None = None
) -> Maps:
    """Convolve. If ``padded``, every side gets half a kernel of zeros, as in PyTorch.

    ``transformed`` is what ``transform`` returned for this kernel.
    """
    kernel = kernel.astype(x.dtype)
    if _uses_cpu_kernels():
        return cpu_convolution.convolve(x, kernel, stride, padded, transformed)
    if form.value == "products":
        return by_patches(x, kernel, stride, padded)
    return correlate(x, kernel, (stride, stride), margins(kernel, padded))


def depthwise(
    x: Maps, kernel: Float[Array | np.ndarray, "size size 1 channel"], stride: int
) -> Maps:
    """Convolve each channel alone. Pads evenly, as PyTorch does."""
    if _uses_cpu_kernels():
        return cpu_convolution.depthwise(x, kernel, stride)
    window = kernel.astype(x.dtype), (stride, stride), margins(kernel, True)
    return correlate(x, *window, feature_group_count=x.shape[-1])


def transform(kernel: Kernel, stride: int, tile: int) -> Array | None:
    """Do ahead of time whatever work this platform needs for a kernel that will not change."""
    return cpu_convolution.transform(kernel, stride, tile) if _uses_cpu_kernels() else None


def _uses_cpu_kernels() -> bool:
    return form.value is None and hardware.on_cpu()
