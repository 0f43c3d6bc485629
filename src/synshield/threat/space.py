"""The legal rewrites of a batch of texts.

A rewrite is a row of *choices*, one per word: 0 keeps the word, and k takes its k-th option.
Attacks only ever handle choices, so a substitute always comes from the original word.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import torch
from torch import Tensor

from synshield.text.batch import TextBatch
from synshield.text.lexicon import NO_WORD
from synshield.text.tokens import Swap, apply_swaps, match_case

# Choices that probe a model and are never part of a result.
MASKED = -1  # the model's unknown token
DELETED = -2


class Edits(NamedTuple):
    """E single changes, each to one of N base rewrites. All are (E,), and `base` ascends."""

    base: Tensor
    position: Tensor
    option: Tensor

    @classmethod
    def where(cls, mask: Tensor) -> Edits:
        """List the true cells of an (N, L, K + 1) mask."""
        return cls(*mask.nonzero(as_tuple=True))

    def select(self, which: Tensor | slice) -> Edits:
        return Edits(self.base[which], self.position[which], self.option[which])

    def applied(self, choices: Tensor) -> Tensor:
        """Return the (E, L) rewrites that these edits make of the (N, L) bases."""
        return choices[self.base].scatter_(1, self.position[:, None], self.option[:, None])

    def by_bases(self, bases: int, size: int) -> Iterator[tuple[slice, Edits]]:
        """Split into runs of `size` bases, each with its own edits renumbered from 0."""
        firsts = torch.arange(0, bases + size, size, device=self.base.device)
        cuts = torch.searchsorted(self.base.contiguous(), firsts).tolist()
        for first, start, end in zip(range(0, bases, size), cuts, cuts[1:], strict=False):
            if end > start:
                part = self.select(slice(start, end))
                yield slice(first, first + size), part._replace(base=part.base - first)


@dataclass(frozen=True)
class SwapSpace:
    batch: TextBatch
    options: Tensor  # (B, L, K + 1) lexicon ids: the word itself, then candidates or NO_WORD
    budget: Tensor  # (B,) how many words may change

    def __len__(self) -> int:
        return len(self.batch)

    @property
    def allowed(self) -> Tensor:
        """(B, L, K + 1), true at each legal swap, and so never at option 0."""
        allowed = self.options != NO_WORD
        allowed[..., 0] = False
        return allowed

    def unchanged(self) -> Tensor:
        """Return the (B, L) choices that keep every word."""
        return torch.zeros_like(self.batch.words)

    def keep(self, kept: Tensor) -> SwapSpace:
        """Drop the candidates where a (B, L, K + 1) mask is false. Numbering is unchanged."""
        return replace(self, options=self.options.masked_fill(self.allowed & ~kept, NO_WORD))

    def select(self, rows: Tensor) -> SwapSpace:
        batch = self.batch.select(rows)
        return SwapSpace(batch, self.options[rows, : batch.words.shape[1]], self.budget[rows])

    def spelled(self, edits: Edits, masked: str = "") -> list[Swap]:
        """Spell out edits of the original texts; `masked` is written for MASKED."""
        word = self.options[edits.base, edits.position, edits.option.clamp(min=0)]
        batch, swaps = self.batch, []
        for row, at, option, number in torch.stack([*edits, word], 1).tolist():
            start, end = batch.spans(row)[at]
            old = batch.texts[row][start:end]
            if option > 0:
                new = match_case(batch.lexicon.words[number], old)
            else:
                new = masked if option == MASKED else ""
            swaps.append(Swap(start, end, old, new))
        return swaps

    def swaps(self, rows: Tensor, choices: Tensor, masked: str = "") -> list[list[Swap]]:
        """Spell out (N, L) choices for the texts at `rows`."""
        member, position = choices.nonzero(as_tuple=True)
        spelled = iter(
            self.spelled(Edits(rows[member], position, choices[member, position]), masked)
        )
        return [list(islice(spelled, count)) for count in (choices != 0).sum(1).tolist()]

    def texts(self, rows: Tensor, choices: Tensor, masked: str = "") -> Sequence[str]:
        """Return the whole rewritten texts."""
        pairs = zip(rows.tolist(), self.swaps(rows, choices, masked), strict=True)
        return [apply_swaps(self.batch.texts[row], swaps) for row, swaps in pairs]


def chosen(per_option: Tensor, rows: Tensor, choices: Tensor) -> Tensor:
    """Pick from a (B, L, options) tensor the (N, L) entries that the choices name.

    Negative choices count from the end, where a scorer may keep its MASKED and DELETED columns.
    """
    _, length, width = per_option.shape
    positions = torch.arange(length, device=rows.device)
    first = (rows * (length * width))[:, None] + positions * width
    return per_option.take(first + torch.where(choices < 0, choices + width, choices))
