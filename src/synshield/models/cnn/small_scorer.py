"""Scoring for the Word-CNN on a text or two, where the number of tensor operations is the cost."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from synshield.models.cnn.scorer import CNNScorer, maxima_outside
from synshield.models.word.intervals import margin_lower_bounds
from synshield.models.word.windows import window_sums
from synshield.threat.space import DELETED, Edits

MOST_WORDS = 256  # in the whole swap space, padding included
# Up to so many windows, whole rewrites are scored sooner than their edits.
FEW_WINDOWS = 512
MANY_WINDOWS = 8_192


class SmallCNNScorer(CNNScorer):
    """Fills the word tables at once, and sums the windows of all widths in one operation.

    Narrow filters get leading taps that read the padding's row, which is zero.
    """

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        widths = [table.shape[1] for table in self.tables]
        self._width, taps = max(widths), sum(widths)
        self._slots = self.words.slots(self.option_ids)
        self._table = torch.cat(self.tables, 1)  # (U, taps, filters)
        self._positions = torch.arange(self._slots.shape[1], device=self._slots.device)
        self._outside: tuple[Tensor, ...] = ()
        # A tap of a word in slot s is row s × stride + offset of the table: (widths, W) each.
        places = [
            (taps, sum(widths[: number + 1]) - back) if back <= width else (0, 0)
            for number, width in enumerate(widths)
            for back in range(self._width, 0, -1)
        ]
        self._strides, self._offsets = self._slots.new_tensor(places).T.view(2, len(widths), -1)

    def logits(self, rows: Tensor, choices: Tensor) -> Tensor:
        if choices.numel() > FEW_WINDOWS or int(choices.min()) == DELETED:
            return super().logits(rows, choices)
        return self._head(self._sums(self._table, self._padded(rows, choices)).amax(1))

    def score_edits(self, rows: Tensor, choices: Tensor, edits: Edits) -> Tensor:
        base, position, option = edits
        windows, width = base.numel() * choices.shape[1], self._width
        if windows <= FEW_WINDOWS:
            return self.logits(rows[base], edits.applied(choices))
        if windows > MANY_WINDOWS or DELETED in (int(option.min()), int(choices.min())):
            return super().score_edits(rows, choices, edits)
        slots = self._padded(rows, choices)
        around = slots.unfold(1, 2 * width - 1, 1)[base, position + 1]
        around[:, width - 1] = self._slots[rows[base], position, option]
        # Swaps and probes of the same texts follow one another, and share these maxima.
        if not (self._outside and torch.equal(slots, self._outside[0])):
            sums = self._sums(self._table, slots).transpose(0, 1)
            self._outside = slots, maxima_outside(sums, width)
        touched = self._sums(self._table, around).amax(1)
        return self._head(touched.clamp_(min=self._outside[1][position, base]))

    def margin_bounds(self, rows: Tensor, labels: Tensor) -> Tensor:
        """Give each position a row of its own, with the extremes of its options."""
        slots = F.pad(self._slots[rows, :, :DELETED].flatten(0, 1), (0, 0, 1, 0))
        options = F.embedding(slots, self._table.flatten(1)).unflatten(2, (-1, self.filters))
        own = torch.arange(1, len(slots), device=rows.device).view(len(rows), -1)
        own = F.pad(own, (self._width, self._width))
        low, high = (
            self._sums(extremes, own).amax(1).add_(self.bias).relu_()
            for extremes in (options.amin(1), options.amax(1))
        )
        return margin_lower_bounds(self.output, low, high, labels)

    def _padded(self, rows: Tensor, choices: Tensor) -> Tensor:
        slots = self._slots[rows.unsqueeze(1), self._positions, choices]
        return torch.constant_pad_nd(slots, (self._width, self._width))

    def _sums(self, table: Tensor, slots: Tensor) -> Tensor:
        """Return (N, windows, F) for each whole window of (N, L) slots."""
        taps = self._offsets.addcmul(slots.unfold(1, self._width, 1).unsqueeze(2), self._strides)
        return window_sums(table, taps).flatten(2)

    def _head(self, maxima: Tensor) -> Tensor:
        return self.output(maxima.add_(self.bias).relu_())
