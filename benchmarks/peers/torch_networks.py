"""jaxmed's dense head and LVM in PyTorch, as functions of the same flat mapping of weights."""

import torch
from torch.nn import functional

Weights = dict[str, torch.Tensor]


def own_layout(weights: Weights) -> Weights:
    """Return a copy whose convolution kernels are in PyTorch's order, channels-last."""
    return {
        name: tensor.permute(3, 2, 0, 1).clone(memory_format=torch.channels_last)
        if name.startswith("blocks") and tensor.ndim == 4
        else tensor.clone()
        for name, tensor in weights.items()
    }


def logits(weights: Weights, x: torch.Tensor, dropout: float = 0.0) -> torch.Tensor:
    """Images come channels-last. Pooling goes before the ReLU, which saves work."""
    head = "head/" if x.ndim == 4 else ""
    if head:
        x = x.permute(0, 3, 1, 2)
        for block in (f"blocks/{number}" for number in range(3)):
            x = functional.conv2d(
                x, weights[f"{block}/kernel"], weights[f"{block}/bias"], padding=1
            )
            x = functional.max_pool2d(x, 2).relu_()
        x = x.permute(0, 2, 3, 1)

    def dense(x: torch.Tensor, name: str) -> torch.Tensor:
        kernel, bias = weights[f"{head}{name}/kernel"], weights[f"{head}{name}/bias"]
        return torch.addmm(bias, x.flatten(1), kernel.flatten(0, -2))

    return dense(functional.dropout(dense(x, "hidden").relu_(), dropout), "output")


def descend(
    optimizer: torch.optim.Optimizer, logits: torch.Tensor, labels: torch.Tensor
) -> torch.Tensor:
    loss = functional.cross_entropy(logits.float(), labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.detach()


def adam(weights: Weights, rate: float) -> torch.optim.Optimizer:
    return torch.optim.Adam([w.requires_grad_() for w in weights.values()], rate, fused=True)
