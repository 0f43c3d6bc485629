"""A cache in front of the oracle, for searches that keep coming back to the same rewrites."""

from collections.abc import Callable

import torch
from torch import Tensor

from synshield.attacks.oracle import Oracle
from synshield.attacks.randomness import scrambled
from synshield.threat.space import Edits

# Answers kept per text. A rewrite's hash names its slot, and a newcomer takes the slot over.
SLOTS = 2**14


class QueryCache:
    """Scores rewrites of the texts at ascending `rows`, and asks the oracle only about new ones.

    A rewrite's hash is a sum over its swaps, so an edit's hash costs the same in any text. Each
    text has slots of its own, so its query count does not depend on the other texts.
    """

    def __init__(self, oracle: Oracle, rows: Tensor) -> None:
        self.oracle = oracle
        _, length, width = oracle.allowed.shape
        self._positions = torch.arange(length, device=rows.device)
        options = torch.arange(width, device=rows.device)
        self._swap_hashes = scrambled((self._positions[:, None] * 2**32 + options) * (options > 0))
        self._first_slot = torch.zeros_like(oracle.labels)
        self._first_slot[rows] = torch.arange(len(rows), device=rows.device) * SLOTS
        self._hashes = rows.new_zeros(len(rows) * SLOTS)
        self._losses = torch.empty(len(rows) * SLOTS, device=rows.device)

    def score(self, rows: Tensor, choices: Tensor) -> Tensor:
        """As `Oracle.score`."""
        return self._recall(
            rows, self._hash(choices), lambda new: self.oracle.score(rows[new], choices[new])
        )

    def score_edits(self, rows: Tensor, choices: Tensor, edits: Edits) -> Tensor:
        """As `Oracle.score_edits`. An edit may put back the option that is there already."""
        base, position, option = edits
        old = self._swap_hashes[position, choices[base, position]]
        hashes = self._hash(choices)[base] - old + self._swap_hashes[position, option]

        def ask(new: Tensor) -> Tensor:
            bases, renumbered = base[new].unique_consecutive(return_inverse=True)
            asked = Edits(renumbered, position[new], option[new])
            return self.oracle.score_edits(rows[bases], choices[bases], asked)

        return self._recall(rows[base], hashes, ask)

    def score_swaps(self, rows: Tensor, choices: Tensor, wanted: Tensor) -> Tensor:
        """As `Oracle.score_swaps`."""
        edits = Edits.where(wanted)
        losses = torch.full(wanted.shape, -torch.inf, device=rows.device)
        return losses.index_put_(tuple(edits), self.score_edits(rows, choices, edits))

    def _hash(self, choices: Tensor) -> Tensor:
        return self._swap_hashes[self._positions, choices].sum(1) + 1  # 0 marks an empty slot

    def _recall(self, rows: Tensor, hashes: Tensor, ask: Callable[[Tensor], Tensor]) -> Tensor:
        """Return each hash's loss; `ask` gets the ascending places of the first of each new one."""
        slots = self._first_slot[rows] + (hashes & (SLOTS - 1))
        losses = self._losses[slots]
        unknown = (self._hashes[slots] != hashes).nonzero().squeeze(1)
        if not len(unknown):
            return losses
        kinds, kind = (hashes[unknown] + (rows[unknown] << 32)).unique(return_inverse=True)
        first = kinds.scatter_reduce(0, kind, unknown, "amin", include_self=False)[kind]
        new = unknown[first == unknown]
        losses[new] = ask(new)
        losses[unknown] = losses[first]
        # Of several newcomers to a slot the largest hash stays, on every device.
        self._hashes.scatter_reduce_(0, slots[new], hashes[new], "amax", include_self=False)
        kept = new[self._hashes[slots[new]] == hashes[new]]
        self._losses[slots[kept]] = losses[kept]
        return losses
