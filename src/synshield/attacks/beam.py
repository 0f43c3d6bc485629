"""Beam search that can take swaps back."""

import torch
from torch import Tensor

from synshield.attacks.attack import Attack
from synshield.attacks.oracle import Oracle
from synshield.attacks.randomness import is_repeat, rewrite_hashes
from synshield.attacks.ranking import TIE, ranking
from synshield.validation import Count, Whole, checked

CELLS_PER_GROUP = 1 << 22  # texts × width × words × options held at once


@checked("attack")
class BeamSearch(Attack):
    """Adds swaps while they help and the budget lasts, then trades the least useful for others.

    No rewrite enters the beam twice, so the trading walks away from a local optimum.

    Args:
        width: rewrites kept per text.
        patience: trades that may fail to beat the best so far before the search stops.
        shortlist: where the model has gradients, score only this many swaps of each rewrite,
            those with the greatest estimated gain. None scores all.
    """

    name = "beam"

    def __init__(
        self, *, width: Count = 4, patience: Whole = 3, shortlist: Count | None = None
    ) -> None:
        self.width = width
        self.patience = patience
        self.shortlist = shortlist

    def search(self, oracle: Oracle) -> None:
        size = max(1, CELLS_PER_GROUP // (self.width * oracle.allowed.shape[1:].numel()))
        for rows in oracle.open_rows().split(size):
            self._climb(oracle, rows)

    def _climb(self, oracle: Oracle, rows: Tensor) -> None:
        _, length, options = oracle.allowed.shape
        beam = oracle.space.unchanged()[rows, None].repeat(1, self.width, 1)  # (N, width, L)
        losses = torch.full(beam.shape[:2], -torch.inf, device=rows.device)  # −inf: no member
        losses[:, 0] = best = oracle.score(rows, beam[:, 0])
        seen = rewrite_hashes(beam)
        adding = torch.ones_like(rows, dtype=torch.bool)
        trades = torch.zeros_like(rows)  # since the best last improved
        going = oracle.is_open(rows)
        while going.any():
            rows, beam, losses, best, seen, adding, trades = (
                state[going] for state in (rows, beam, losses, best, seen, adding, trades)
            )
            scores = self._score_children(oracle, rows, beam, losses.isfinite(), adding).flatten(1)
            # One child can have several parents, so look further down than the beam is wide.
            cell = ranking(scores)[:, : 4 * self.width + 4]
            children = beam.gather(
                1, (cell // (length * options))[..., None].expand(-1, -1, length)
            )
            children.scatter_(2, (cell // options % length)[..., None], (cell % options)[..., None])
            repeated = is_repeat(rewrite_hashes(children), seen)
            scores = scores.gather(1, cell).masked_fill(repeated, -torch.inf)
            kept = ranking(scores)[:, : self.width]
            scores = scores.gather(1, kept)

            moves = scores[:, 0] > torch.where(adding, losses[:, 0] + TIE, -torch.inf)
            beam[moves] = children.gather(1, kept[..., None].expand(-1, -1, length))[moves]
            losses[moves] = scores[moves]
            seen = torch.cat([seen, rewrite_hashes(beam)], 1)
            trades = torch.where(losses[:, 0] > best + TIE, 0, trades + ~adding)
            best = best.maximum(losses[:, 0])
            stuck = ~moves & ~adding
            adding = moves & ((beam[:, 0] != 0).sum(1) < oracle.space.budget[rows])
            going = oracle.is_open(rows) & ~stuck & (adding | (trades < self.patience))

    def _score_children(
        self, oracle: Oracle, rows: Tensor, beam: Tensor, alive: Tensor, adding: Tensor
    ) -> Tensor:
        """Return (N, width, L, K + 1) losses with one swap more or, if not adding, one fewer."""
        text, member = alive.nonzero(as_tuple=True)
        rows, choices, adding = rows[text], beam[text, member], adding[text]
        wanted = oracle.allowed[rows] & ((choices == 0) & adding[:, None])[..., None]
        if self.shortlist and oracle.model.has_gradients:
            many = (wanted.sum((1, 2)) > self.shortlist).nonzero().squeeze(1)
            if len(many):
                estimate = (
                    oracle.price_swaps if oracle.scorer.estimates_edits else oracle.estimate_swaps
                )
                _, gains = estimate(rows[many], choices[many], wanted[many])
                top = ranking(gains.flatten(1))[:, : self.shortlist]
                listed = torch.zeros_like(wanted[many]).flatten(1).scatter_(1, top, True)
                wanted[many] &= listed.view_as(gains)
        wanted[..., 0] = (choices != 0) & ~adding[:, None]
        scores = torch.full((*alive.shape, *wanted.shape[1:]), -torch.inf, device=rows.device)
        return scores.index_put_((text, member), oracle.score_swaps(rows, choices, wanted))
