"""What the attacks that rank words once and then visit them in order have in common."""

import torch
from torch import Tensor

from synshield.attacks.oracle import Oracle
from synshield.attacks.ranking import TIE, first_best
from synshield.threat.space import Edits


def probe_words(oracle: Oracle, rows: Tensor, probe: int) -> Tensor:
    """Return (N, L) losses with each swappable word MASKED or DELETED, and −inf elsewhere."""
    swappable = oracle.allowed[rows].any(2)
    base, position = swappable.nonzero(as_tuple=True)
    edits = Edits(base, position, torch.full_like(base, probe))
    losses = oracle.score_edits(rows, oracle.space.unchanged()[rows], edits)
    return losses.new_full(swappable.shape, -torch.inf).index_put_((base, position), losses)


def swap_in_order(oracle: Oracle, rows: Tensor, order: Tensor, losses: Tensor) -> None:
    """Give each word in turn its best synonym, if that hurts the model, until the budget is spent.

    Args:
        order: (N, L) positions to visit, the swappable ones first.
        losses: (N,) losses of the unchanged texts.
    """
    choices = oracle.space.unchanged()[rows]
    swappable, room = oracle.allowed[rows].any(2).sum(1), oracle.space.budget[rows]
    losses = losses.clone()
    for turn in range(order.shape[1]):
        going = (oracle.is_open(rows) & (room > 0) & (swappable > turn)).nonzero().squeeze(1)
        if not len(going):
            return
        positions = order[going, turn]
        loss, option = first_best(oracle.score_position(rows[going], choices[going], positions))
        better = loss > losses[going] + TIE
        going = going[better]
        choices[going, positions[better]] = option[better]
        losses[going] = loss[better]
        room[going] -= 1
