"""Trying every legal rewrite, where there are few enough."""

import torch
from torch import Tensor

from synshield.attacks.attack import Attack
from synshield.attacks.oracle import Oracle, earlier_repeats
from synshield.text.batch import length_buckets
from synshield.validation import Count, checked

CELLS_PER_GROUP = 1 << 22  # rewrites × words held at once
REWRITES_PER_TURN = 256  # of one text, between looks at whether it is still open


def count_rewrites(allowed: Tensor, budget: Tensor, cap: int) -> Tensor:
    """Return how many legal rewrites each text has, itself included, or more than `cap`."""
    # A text that allows s swaps has at least 2^s rewrites, so larger budgets need no counting.
    sizes = torch.arange(cap.bit_length() + 1, device=budget.device)
    ways = (sizes == 0).long().repeat(len(budget), 1)  # by number of swaps
    for candidates in allowed.sum(2).unbind(1):
        ways[:, 1:] = (ways[:, 1:] + ways[:, :-1] * candidates[:, None]).clamp(max=cap + 1)
    return (ways * (sizes <= budget[:, None])).sum(1)


def list_rewrites(allowed: Tensor, budget: Tensor) -> tuple[Tensor, Tensor]:
    """Return each legal rewrite's text and choices, fewest swaps first, the originals left out."""
    texts = torch.arange(len(budget), device=budget.device)
    choices, swaps = budget.new_zeros(allowed.shape[:2]), torch.zeros_like(budget)
    for position in allowed.any(2).any(0).nonzero().flatten().tolist():
        free = allowed[texts, position] & (swaps < budget[texts])[:, None]
        parent, option = free.nonzero(as_tuple=True)
        children = choices[parent]
        children[:, position] = option
        texts, choices = torch.cat([texts, texts[parent]]), torch.cat([choices, children])
        swaps = torch.cat([swaps, swaps[parent] + 1])
    order = swaps.argsort(stable=True)[len(budget) :]
    return texts[order], choices[order]


@checked("attack")
class Enumeration(Attack):
    """Settles each text that has at most `limit` rewrites, by asking the plain model about all."""

    name = "enumeration"

    def __init__(self, *, limit: Count = 1024) -> None:
        self.limit = limit

    def search(self, oracle: Oracle) -> None:
        rows = oracle.open_rows()
        counts = count_rewrites(oracle.allowed[rows], oracle.space.budget[rows], self.limit)
        small = counts <= self.limit
        if oracle.max_queries is not None:  # half an enumeration is a poor search
            small &= oracle.queries[rows] + counts - 1 <= oracle.max_queries
        rows, counts = rows[small], counts[small]
        for group in length_buckets(
            counts.cpu().numpy(), CELLS_PER_GROUP // oracle.allowed.shape[1]
        ):
            self._settle(oracle, rows[group])

    def _settle(self, oracle: Oracle, rows: Tensor) -> None:
        texts, choices = list_rewrites(oracle.allowed[rows], oracle.space.budget[rows])
        texts, order = texts.sort(stable=True)
        turns = earlier_repeats(texts) // REWRITES_PER_TURN
        for turn in range(int(turns.max()) + 1):
            asked = ((turns == turn) & oracle.is_open(rows)[texts]).nonzero().squeeze(1)
            oracle.score(rows[texts[asked]], choices[order[asked]], plain=True)
        oracle.prove(rows[oracle.is_open(rows) & ~oracle.near_tie[rows]])
