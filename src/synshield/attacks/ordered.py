"""What the attacks that rank words once and then visit them in order have in common."""

import numpy as np
import torch
from torch import Tensor

from synshield.attacks.oracle import Oracle
from synshield.attacks.ranking import TIE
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
    # The turns are kept track of in numpy, whose small steps cost far less.
    choices, places, offers, room, reached = (
        value.cpu().numpy()
        for value in (
            oracle.space.unchanged()[rows],
            order,
            oracle.allowed[rows[:, None], order],
            oracle.space.budget[rows],
            losses.clone(),
        )
    )
    swappable, texts = offers.any(2).sum(1), rows.cpu().numpy()

    def tensor(array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(rows.device)

    for turn in range(places.shape[1]):
        (going,) = (oracle.is_open(rows).cpu().numpy() & (room > 0) & (swappable > turn)).nonzero()
        if not len(going):
            return
        positions, wanted = places[going, turn], offers[going, turn]
        base, option = wanted.nonzero()
        edits = Edits(tensor(base), tensor(positions[base]), tensor(option))
        found = oracle.score_edits(tensor(texts[going]), tensor(choices[going]), edits)
        scores = np.full(wanted.shape, -np.inf, dtype=np.float32)
        scores[wanted] = found.cpu().numpy()
        best = scores.max(1)
        better = best > reached[going] + TIE
        going = going[better]
        choices[going, positions[better]] = (scores >= best[:, None] - TIE).argmax(1)[better]
        reached[going] = best[better]
        room[going] -= 1
