"""Undoing the swaps that a flip does not need."""

import torch

from synshield.attacks.oracle import Oracle
from synshield.attacks.ranking import ranking
from synshield.threat.space import Edits


def undo_needless_swaps(oracle: Oracle) -> None:
    """Shorten each flip until taking back any one more swap would lose it."""
    rows = oracle.broken.nonzero().squeeze(1)
    while len(rows) and not oracle.out_of_time:
        choices = oracle.adversarial[rows]
        swaps = (choices != 0).sum(1)
        base, position = ((choices != 0) & (swaps > 1)[:, None]).nonzero(as_tuple=True)
        found = oracle.score_edits(rows, choices, Edits(base, position, torch.zeros_like(base)))
        losses = found.new_full(choices.shape, -torch.inf).index_put_((base, position), found)
        # Many swaps may each be needless. Take back 2, 3, 4, 6, 8... at once, the idlest first.
        sizes = (2 ** (torch.arange(2, 32, device=rows.device) / 2)).round().long()
        text, size = (sizes <= (losses > 0).sum(1).minimum(swaps - 1)[:, None]).nonzero(
            as_tuple=True
        )
        undone = ranking(losses).argsort(1)[text] < sizes[size, None]
        oracle.score(rows[text], choices[text].masked_fill(undone, 0))
        rows = rows[(oracle.adversarial[rows] != 0).sum(1) < swaps]  # the oracle keeps the shortest
