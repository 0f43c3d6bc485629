"""The Fast Gradient Projection Method (Wang, Yang, Deng and He, 2021)."""

import torch
from torch import Tensor

from synshield.attacks.attack import Attack
from synshield.attacks.oracle import Oracle
from synshield.attacks.ranking import TIE, first_best, ranking
from synshield.validation import Count, checked


@checked("attack")
class FGPM(Attack):
    """Each step takes one gradient and applies the swaps that gain most to first order.

    Once the budget is spent, the changed words may still take other candidates. A swap is tried
    once at most, which stops the search from going round in circles.

    Args:
        steps: how many gradients to take at most.
        swaps_per_step: None spreads each text's budget evenly over the steps.
    """

    name = "fgpm"
    needs_gradients = True

    def __init__(self, *, steps: Count = 50, swaps_per_step: Count | None = 1) -> None:
        self.steps = steps
        self.swaps_per_step = swaps_per_step

    def search(self, oracle: Oracle) -> None:
        choices = self.perturb(oracle)
        rows = oracle.open_rows()
        oracle.score(rows, choices[rows])

    def perturb(self, oracle: Oracle, *, priced: bool = False) -> Tensor:
        """Return the (B, L) choices where each text's search ends, flipped or not.

        `priced` goes by `Oracle.price_swaps` in place of first-order gains.
        """
        estimate = oracle.price_swaps if priced else oracle.estimate_swaps
        choices, untried = oracle.space.unchanged(), oracle.allowed.clone()
        budget = oracle.space.budget
        pace = torch.full_like(budget, self.swaps_per_step or 0)
        if self.swaps_per_step is None:
            pace = (budget + self.steps - 1) // self.steps
        rows = oracle.open_rows()
        for _ in range(self.steps):
            if not len(rows):
                break
            now = choices[rows]
            _, gains = estimate(rows, now, untried[rows] & oracle.legal_edits(rows, now))
            gain, option = first_best(gains)
            order = ranking(gain)[:, : int(pace.max())]
            adds = (now.gather(1, order) == 0).cumsum(1)
            room = budget[rows] - (now != 0).sum(1)
            take = (gain.gather(1, order) > TIE) & (adds <= room[:, None])
            take &= torch.arange(order.shape[1], device=rows.device) < pace[rows, None]
            take &= oracle.is_open(rows)[:, None]
            member, rank = take.nonzero(as_tuple=True)
            position = order[member, rank]
            choices[rows[member], position] = option[member, position]
            untried[rows[member], position, option[member, position]] = False
            rows = rows[take.any(1)]
        return choices
