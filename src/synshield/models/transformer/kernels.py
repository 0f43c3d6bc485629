"""A transformer's two costly operations, each by the kernel that is quickest on the device."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from synshield.models.products import project

FEW_KEYS = 96


def attention(
    query: Tensor, key: Tensor, value: Tensor, sees: Tensor, scale: float, dropout: float = 0.0
) -> Tensor:
    """As `scaled_dot_product_attention`, with a mask that leaves each query some key.

    On a CPU, the fused bfloat16 kernel takes twice the time of plain products on short texts, and
    its backward pass up to ten times.
    """
    few = key.shape[2] <= FEW_KEYS
    if not (query.is_cpu and query.dtype == torch.bfloat16 and (few or query.requires_grad)):
        return F.scaled_dot_product_attention(query, key, value, sees, dropout, scale=scale)
    scores = (query @ key.mT).float().mul_(scale).add_(torch.where(sees, 0.0, -torch.inf))
    return F.dropout(scores.softmax(3), dropout).to(value.dtype) @ value


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """As `F.linear`, with float32 products on a CPU given to `project`."""
    float32 = input.dtype == weight.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    if not (input.is_cpu and float32 and input.dim() > 1 and weight.dim() == 2):
        return F.linear(input, weight, bias)
    products = project(input.flatten(0, -2), weight).unflatten(0, input.shape[:-1])
    return products if bias is None else products + bias


class FastLinear(TorchFunctionMode):
    """Runs a network's own code, with its calls of `F.linear` given to `linear`."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return (linear if function is F.linear else function)(*args, **kwargs or {})
