"""Interval bounds through a stack of LSTM layers.

An interval is a tensor whose first axis has two entries: low and high, or, where its name says
`centred`, centre and radius.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence

from synshield.models.products import project
from synshield.models.word.intervals import option_extremes
from synshield.models.word.windows import best_windows


def mean_output_bounds(
    stack: nn.LSTM, vectors: Tensor, sets: Tensor, index: Tensor, scale: float
) -> Tensor:
    """Bound the mean over time of a stack's output, as a (2, B, H) interval.

    Args:
        vectors: (U, D) word vectors.
        sets: (S, K + 1) rows of `vectors`, one of which stands at a position.
        index: (B, L) each position's set in the order of reading, with 0 for padding.
    """
    lengths = (index != 0).sum(1)
    texts = torch.arange(len(index), device=index.device)[:, None].expand_as(index)
    packed = pack_padded_sequence(
        torch.stack([index, texts], 2), lengths.clamp(min=1).cpu(), True, enforce_sorted=False
    )
    words, texts = packed.data.unbind(1)
    counts = packed.batch_sizes.tolist()

    # tanh(x) = 2 sigmoid(2x) − 1, so one sigmoid serves all four gates, and is far quicker.
    doubled = vectors.new_tensor([1, 1, 2, 1]).repeat_interleave(stack.hidden_size)
    layers = [
        (below * doubled[:, None], before * doubled[:, None], (bias + more) * doubled)
        for below, before, bias, more in stack.all_weights
    ]
    # The words' own share of each gate is bounded exactly, by trying every candidate.
    table = project(vectors, layers[0][0]).to(vectors.dtype)
    with torch.autocast(index.device.type, enabled=False):  # radii are small differences
        centred = _centred_sets(table, sets, scale).index_select(1, words)
        for depth, (below, before, bias) in enumerate(layers):
            if depth:
                centre, radius = centred
                centred = torch.stack([project(centre, below), project(radius, below.abs())])
            centred = _layer(centred, counts, before, bias)
        share = (words != 0) / lengths[texts].clamp(min=1)
        means = centred.new_zeros(2, len(index), stack.hidden_size)
        centre, radius = means.index_add(1, texts, centred * share[:, None])
    return torch.stack([centre - radius, centre + radius])


def _centred_sets(table: Tensor, sets: Tensor, scale: float) -> Tensor:
    """Return the (2, S, F) interval that a (U, F) word table spans over each set."""
    if not table.requires_grad:
        return _centred(*option_extremes(table, sets, scale))
    # Finding the extreme words first and then reading them leaves a far quicker backward pass.
    entries = F.embedding(sets, table.detach())
    _, least = best_windows(-entries)
    _, greatest = best_windows(entries)
    words = torch.cat([sets.gather(1, place) for place in (least * 0, least, greatest)])
    original, low, high = table.gather(0, words).chunk(3)
    return torch.stack([original.lerp((low + high) / 2, scale), (high - low) * (scale / 2)])


def _layer(centred_inputs: Tensor, counts: list[int], weight: Tensor, bias: Tensor) -> Tensor:
    """Turn packed (2, T, 4H) gate inputs into (2, T, H) outputs, `counts` texts at each step."""
    weights = torch.stack([weight.T, weight.T.abs()])
    ends = weight.new_tensor([-1, 1])[:, None, None]
    cell = centred = weight.new_zeros(2, counts[0], weight.shape[1])
    outputs = []
    for inputs in centred_inputs.split(counts, 1):
        if (count := inputs.shape[1]) < cell.shape[1]:
            cell, centred = cell[:, :count], centred[:, :count]
        centre, radius = inputs.baddbmm(centred, weights)
        enter, keep, new, show = (centre + bias).addcmul(ends, radius).sigmoid().chunk(4, 2)
        cell = _gated(keep, cell) + _gated(enter, 2 * new - 1)
        centred = _centred(*_gated(show, 2 * (2 * cell).sigmoid() - 1))
        outputs.append(centred)
    return torch.cat(outputs, 1)


def _gated(gate: Tensor, value: Tensor) -> Tensor:
    """Multiply intervals. A gate is positive, and a negative value takes its opposite end."""
    positive = F.relu(value)
    return (gate * positive).addcmul(gate.flip(0), value - positive)


def _centred(low: Tensor, high: Tensor) -> Tensor:
    return torch.stack([high + low, high - low]) / 2
