"""Pieces of interval bound propagation that the word models share."""

from typing import NamedTuple

import torch
from torch import Tensor, nn


def option_sets(options: Tensor) -> tuple[Tensor, Tensor]:
    """Number the distinct candidate sets, so that each is bounded once however often it occurs.

    Args:
        options: (B, L, K + 1) rows of a word table, row 0 being padding.

    Returns:
        The (S, K + 1) distinct sets, padding's first, and each position's (B, L) place among them.
    """
    flat = nn.functional.pad(options.flatten(0, 1), (0, 0, 1, 0))
    words, index = flat[:, 0].unique(return_inverse=True)
    sets = flat.new_empty(len(words), flat.shape[1]).index_copy_(0, index, flat)
    # A word nearly always brings the same candidates. The exceptions get sets of their own.
    odd = (sets[index] != flat).any(1).nonzero().squeeze(1)
    index[odd] = torch.arange(len(sets), len(sets) + len(odd), device=options.device)
    sets = torch.cat([sets, flat[odd]])
    order = (sets != sets[:, :1]).sum(1).argsort(stable=True)  # by size, for `option_extremes`
    return sets[order], order.argsort().take(index[1:]).view(options.shape[:2])


def option_extremes(table: Tensor, sets: Tensor, scale: float = 1.0) -> tuple[Tensor, Tensor]:
    """Return the least and greatest entries of a (U, ...) word table over each of S sets."""
    original = table.index_select(0, sets[:, 0])
    low, high = original.clone(), original.clone()
    # A column changes nothing in the leading sets where it only repeats the original.
    firsts = ((sets != sets[:, :1]).cumsum(0) == 0).sum(0).tolist()
    for column, first in zip(sets.unbind(1), firsts, strict=True):
        candidate = table.index_select(0, column[first:])
        low[first:].clamp_(max=candidate)
        high[first:].clamp_(min=candidate)
    if scale == 1:
        return low, high
    return original.lerp(low, scale), original.lerp(high, scale)


class Output(NamedTuple):
    """A model's last, linear layer."""

    weight: Tensor  # (C, H)
    bias: Tensor

    @classmethod
    def frozen(cls, layer: nn.Linear) -> "Output":
        return cls(layer.weight.detach().float(), layer.bias.detach().float())

    def __call__(self, features: Tensor) -> Tensor:
        return nn.functional.linear(features, self.weight, self.bias)


def margin_lower_bounds(
    output: nn.Linear | Output, low: Tensor, high: Tensor, labels: Tensor
) -> Tensor:
    """Bound the true logit minus each logit from below, for (B, H) features within an interval.

    Labels are (..., B), and bounds (..., B, C). Subtracting the weights first lets what two
    classes share cancel.
    """
    weight = output.weight[labels, None] - output.weight
    bias = output.bias[labels, None] - output.bias
    centre, radius = (high + low)[..., None] / 2, (high - low)[..., None] / 2
    return (weight @ centre - weight.abs() @ radius).squeeze(-1) + bias
