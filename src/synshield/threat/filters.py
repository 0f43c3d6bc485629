"""The interface of a rule that removes candidates."""

from collections.abc import Sequence

import torch
from torch import Tensor
from tqdm import tqdm

from synshield.text.tokens import Swap
from synshield.threat.space import Edits, SwapSpace


class CandidateFilter:
    """Removes candidates once per text, judged against the original words alone.

    Since no rule looks at other swaps, every combination of kept candidates is legal, and fast
    scoring and certificates apply as they do without filters.
    """

    def keeps_pair(self, word: str, candidate: str) -> bool:
        """Judge a swap out of context. Both words are in normal form."""
        return True

    def keeps_in_context(self, space: SwapSpace) -> Tensor:
        """Return a (B, L, K + 1) mask of the swaps to keep. Only allowed cells are read."""
        return space.allowed

    def settings(self) -> dict[str, object]:
        """Return, as plain values, everything that changes what this filter keeps."""
        return {}

    def contents(self) -> list[str]:
        """Name the content of whatever `settings` gives only by name, as that may be updated."""
        return []


class TextFilter(CandidateFilter):
    """Judges one text at a time, so that not even rounding depends on the rest of a batch."""

    def keeps_in_text(self, text: str, swaps: list[Swap], device: torch.device) -> Sequence[bool]:
        """Judge each single swap. There is at least one, and they come in reading order."""
        raise NotImplementedError

    def keeps_in_context(self, space: SwapSpace) -> Tensor:
        batch, allowed = space.batch, space.allowed
        edits = Edits.where(allowed)
        by_row: dict[int, list[Swap]] = {}
        for row, swap in zip(edits.base.tolist(), space.spelled(edits), strict=True):
            by_row.setdefault(row, []).append(swap)
        kept: list[bool] = []
        with tqdm(by_row, "Choosing swaps", unit="text", leave=False, disable=None, delay=2) as bar:
            for row in bar:
                kept += self.keeps_in_text(batch.texts[row], by_row[row], allowed.device)
        return allowed.masked_scatter(allowed, allowed.new_tensor(kept))
