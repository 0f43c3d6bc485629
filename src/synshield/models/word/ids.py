"""Texts and their rewrites as rows of a word model's embedding."""

import torch
import torch.nn.functional as F
from torch import Tensor

from synshield.models.word.vocabulary import PADDING, UNKNOWN
from synshield.text.batch import gaps_closed
from synshield.threat.space import DELETED, chosen


def distinct(ids: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Return the sorted distinct ids, PADDING first, and each id's place among them."""
    if ids.numel() < size // 64:  # sorting a few is quicker than a pass over the vocabulary
        found, places = F.pad(ids.flatten(), (1, 0), value=PADDING).unique(return_inverse=True)
        return found, places[1:].view_as(ids)
    seen = torch.zeros(size, dtype=torch.bool, device=ids.device)
    seen.index_fill_(0, ids.flatten(), True)[PADDING] = True
    return seen.nonzero().squeeze(1), (seen.cumsum(0) - 1).take(ids)


def with_probes(option_ids: Tensor) -> Tensor:
    """Append the columns that the choices DELETED and MASKED name."""
    probes = option_ids.new_tensor([PADDING, UNKNOWN]).expand(*option_ids.shape[:2], 2)
    return torch.cat([option_ids, probes], 2)


def rewritten_ids(option_ids: Tensor, rows: Tensor, choices: Tensor) -> Tensor:
    """Return the (N, L) ids of rewrites, from option ids that have their probes."""
    ids = chosen(option_ids, rows, choices)
    return gaps_closed(ids) if (choices == DELETED).any() else ids
