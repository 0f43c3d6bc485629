"""Choosing among scores in a way that rounding cannot steer."""

import torch
from torch import Tensor

# Scores this close count as tied, and the first wins.
TIE = 2e-5


def first_best(scores: Tensor) -> tuple[Tensor, Tensor]:
    """Return the best score along the last axis, and the first place that ties with it."""
    best = scores.amax(-1, keepdim=True)
    return best.squeeze(-1), (scores >= best - TIE).to(torch.uint8).argmax(-1)


def ranking(scores: Tensor, tie: float = 10 * TIE) -> Tensor:
    """Order the last axis by falling score, with near ties left in their own order."""
    return (scores / tie).round().argsort(dim=-1, descending=True, stable=True)
