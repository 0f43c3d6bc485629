"""Padded texts as a recurrent layer reads them."""

import torch
from torch import Tensor


def reading_order(index: Tensor, backwards: bool) -> Tensor:
    """Return (N, L) words in the order of reading. Padding, which is 0, stays at the end."""
    if not backwards:
        return index
    lengths = (index != 0).sum(1, keepdim=True)
    steps = torch.arange(index.shape[1], device=index.device)
    return index.gather(1, (lengths - 1 - steps) % index.shape[1])
