"""Convolution over words as sums of rows from a word table.

A *tap table* is (U, width, F): each word's product with each tap of F filters, row 0 being
padding. A text of L words has L + width + 1 windows. Window t covers words t − width to t − 1,
so every word is in `width` windows, and the first and last are empty and sum to zero. Further
padding only adds more empty windows, which is why logits do not depend on it.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor


def window_rows(index: Tensor, width: int) -> Tensor:
    """Return (N, windows, width): the rows of a flattened tap table that each window sums."""
    taps = torch.arange(width, device=index.device)
    return F.pad(index * width, (width, width)).unfold(1, width, 1) + taps


def window_sums(table: Tensor, rows: Tensor) -> Tensor:
    """Return (..., F) activations for (..., width) rows, without bias."""
    sums = F.embedding_bag(rows.reshape(-1, rows.shape[-1]), table.flatten(0, 1), mode="sum")
    return sums.view(*rows.shape[:-1], table.shape[-1])


def best_windows(sums: Tensor) -> tuple[Tensor, Tensor]:
    """Return the (N, F) maxima over (N, windows, F) activations, and where they are.

    `sums` is overwritten. `max(dim)` is not vectorised, and several times slower than this.
    """
    if sums.dtype != torch.float32:
        return sums.max(1)
    maxima = sums.amax(1, keepdim=True)
    # Read as integers, the winners are now 0 and the rest far below, so the numbers added tell.
    gaps = sums.sub_(maxima).view(torch.int32)
    numbers = torch.arange(sums.shape[1], dtype=torch.int32, device=sums.device)
    where = gaps.add_(numbers[:, None]).amax(1).clamp_(0, len(numbers) - 1)
    return maxima.squeeze(1), where.long()


def pooled_features(tables: Sequence[Tensor], index: Tensor, bias: Tensor) -> Tensor:
    """Return (N, F): relu(the largest activation + bias), for the filters of each table in turn."""
    return (torch.cat([max_over_time(table, index) for table in tables], 1) + bias).relu()


def max_over_time(table: Tensor, index: Tensor) -> Tensor:
    """Return each filter's (N, F) largest activation. Only that window gets a gradient."""
    _, width, filters = table.shape
    rows = window_rows(index, width)
    sums = window_sums(table.detach(), rows)
    if not table.requires_grad:
        return sums.amax(1)
    _, where = best_windows(sums)
    winners = rows.gather(1, where[..., None].expand(-1, -1, width))
    cells = winners * filters + torch.arange(filters, device=index.device)[:, None]
    return table.flatten().gather(0, cells.flatten()).view_as(cells).sum(2)
