"""The Greedy Search Attack (Kuleshov et al., 2018)."""

import torch

from synshield.attacks.attack import Attack
from synshield.attacks.oracle import Oracle
from synshield.attacks.ranking import first_best


class GSA(Attack):
    """Each step scores every swap of a word not yet changed, and applies the most damaging."""

    name = "gsa"

    def search(self, oracle: Oracle) -> None:
        rows = oracle.open_rows()
        choices, wanted = oracle.space.unchanged()[rows], oracle.allowed[rows]
        swaps = 0
        while len(rows):
            losses = oracle.score_swaps(rows, choices, wanted)
            loss, cell = first_best(losses.flatten(1))
            position, option = cell // wanted.shape[2], cell % wanted.shape[2]
            members = torch.arange(len(rows), device=rows.device)
            choices[members, position] = option
            wanted[members, position] = False
            swaps += 1
            going = oracle.is_open(rows) & loss.isfinite() & (oracle.space.budget[rows] > swaps)
            rows, choices, wanted = rows[going], choices[going], wanted[going]
