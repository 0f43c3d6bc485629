"""What pretrained models say about single swaps. Each result has one entry per swap."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from synshield.threat.packed_candidates import Reading


def likeness(reading: Reading, layer: int, *, last_piece: bool = False) -> Tensor:
    """Return the cosine between the word's state and its candidate's, averaged over pieces."""
    states = reading.states[layer]

    def pooled(words: Sequence[range]) -> Tensor:
        taken = [rows[-1:] for rows in words] if last_piece else words
        return torch.stack([states[rows.start : rows.stop].sum(0) for rows in taken])

    return F.cosine_similarity(pooled(reading.old), pooled(reading.new))


def fluency_change(reading: Reading, head: Any, vocabulary: int | None = None) -> Tensor:
    """Return the change in log-probability of the word and the piece that follows it.

    Args:
        head: the causal model's output layer.
        vocabulary: normalise over only the target and this many first pieces, which in a BPE
            vocabulary are the commonest. None takes all.
    """
    steps: list[tuple[int, int, int]] = []  # the predicting row, its target, the total it joins
    totals: dict[tuple[range, range], int] = {}
    for old, new in zip(reading.old, reading.new, strict=True):
        following = [old.stop] if old.stop < reading.length else []
        for word in old, new:
            if (old, word) not in totals:
                total = totals[old, word] = len(totals)
                pairs = zip([old.start - 1, *word], [*word, *following], strict=False)
                steps += [(row, reading.pieces[target], total) for row, target in pairs]
    states = reading.states[-1]
    row, target, total_of = torch.tensor(steps, device=states.device).T
    bias = head.weight.new_zeros(len(head.weight)) if head.bias is None else head.bias
    own = (states[row] * head.weight[target]).sum(1) + bias[target]
    distinct, which = row.unique(return_inverse=True)
    common = F.linear(states[distinct], head.weight[:vocabulary], bias[:vocabulary])
    normaliser = common.logsumexp(1)[which]
    normaliser = normaliser.where(target < common.shape[1], normaliser.logaddexp(own))
    # A product with a 0/1 matrix, since index_add on a GPU sums in no fixed order.
    sums = (own - normaliser) @ F.one_hot(total_of, len(totals)).to(own)
    pairs_of = [
        (totals[old, old], totals[old, new])
        for old, new in zip(reading.old, reading.new, strict=True)
    ]
    before, after = sums[row.new_tensor(pairs_of)].T
    return after - before
